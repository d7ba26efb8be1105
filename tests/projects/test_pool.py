import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import ExifTags, Image

from haista_d2 import HaistaError
from haista_d2.annotator.schema import Change, Edit, Item, Mark, Write
from haista_d2.annotator.store import Store
from helpers import kill_while_writing, overlap, rle_mask, write_video
from synthgen.cli import main
from synthgen.pool import build
from synthgen.pool.index import read_pool
from synthgen.pool.review import offer
from synthgen.samples import toy_photo


def picture(path):
    return np.array(Image.open(path))


def set_exif(path, tag, value):
    """Puts an EXIF segment into a JPEG, and leaves its pixels' data as it is."""
    exif = Image.Exif()
    exif[tag] = value
    content, segment = path.read_bytes(), exif.tobytes()
    path.write_bytes(content[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2) + segment + content[2:])


def truth(key):
    name, degrees = key.split("/")
    return toy_photo(name, int(degrees), 96, np.random.default_rng(0))[1]


@pytest.fixture
def again(made_pool, tmp_path):
    """Copies of the teapot's photos, and a function that makes their pool with the trained models."""
    raw, (runs,) = tmp_path / "raw", (made_pool[1] / "_models").glob("*/")
    shutil.copytree(made_pool[0] / "teapot", raw / "teapot")

    def make(*flags, output=tmp_path / "pool"):
        models = ["--centre", runs / "centre", "--outline", runs / "outline"]
        return main(list(map(str, ["pool", raw, "-o", output, *models, *flags])))

    return raw, tmp_path / "pool", make


def test_the_pool_is_better_than_its_rough_masks_and_as_the_format_says(made_pool):
    raw, pool = made_pool
    content = json.loads((pool / "pool.json").read_text())
    entries = {f"{entry['object']}/{entry['stem']}": entry for entry in content["cutouts"]}
    assert (content["version"], len(entries), entries.pop("dog/blank")["used"]) == (1, 19, False)
    overlaps = {}
    for key, entry in entries.items():
        name, stem = key.split("/")
        mask, rgba = picture(pool / name / "masks" / f"{stem}.png"), picture(pool / name / "cutouts" / f"{stem}.png")
        (x, y), (height, width) = entry["offset"], rgba.shape[:2]
        assert np.array_equal(mask[y : y + height, x : x + width] == 255, rgba[..., 3] > 127)
        assert entry["used"] and entry["photo"] == str(raw / name / "images" / f"{stem}.jpg")
        rough = picture(raw / name / "masks" / f"{stem}.png")
        overlaps[key] = [overlap(one > 0, truth(key)) for one in (rough, mask)]
    rough, final = np.mean(list(overlaps.values()), axis=0)
    assert rough < 0.8 < 0.92 < final
    assert overlaps["dog/060"][0] == 0 and overlaps["dog/060"][1] > 0.9
    assert (pool / "contact_sheet.jpg").is_file()


@pytest.mark.parametrize(("flag", "least"), [("--plain", 0.75), ("--ignore-masks", 0.92)])
def test_the_plain_method_and_photos_without_masks(again, flag, least):
    _, pool, make = again
    assert make(flag) == 0
    cutouts = read_pool(pool).cutouts
    assert np.mean([overlap(picture(pool / one.mask_file) > 0, truth(key)) for key, one in cutouts.items()]) > least


def test_black_pbm_masks_beside_the_photos_give_the_same_pool(again, tmp_path):
    raw, pool, make = again
    make()
    for path in list(raw.glob("teapot/*/*")):
        if path.suffix == ".png":
            Image.fromarray(picture(path) == 0).save(raw / "teapot" / f"{path.stem}.pbm")
        else:
            shutil.copy(path, raw / "teapot")
    for name in ("images", "masks"):
        shutil.rmtree(raw / "teapot" / name)
    make(output=tmp_path / "other")
    files = [path.relative_to(pool) for path in pool.glob("teapot/*/*.png")]
    assert len(files) == 12
    assert all((pool / file).read_bytes() == (tmp_path / "other" / file).read_bytes() for file in files)


def test_an_interrupted_run_goes_on_and_only_changes_are_made_again(again, monkeypatch, sources, tmp_path, capsys):
    raw, pool, make = again
    saved, save = [], build._save

    def failing(pool, shot, *arguments, **fields):
        if shot.key == "teapot/180" and "stopped" not in saved:
            raise KeyboardInterrupt
        saved.append(shot.key)
        return save(pool, shot, *arguments, **fields)

    monkeypatch.setattr(build, "_save", failing)
    monkeypatch.setattr(build, "_SAVE_PERIOD", 0)
    assert make() == 130
    assert main(["compose", str(pool), "--scenes", str(sources[1]), "-n", "1", "-o", str(tmp_path / "out")]) == 1
    assert "is not finished" in capsys.readouterr().err
    saved[:] = ["stopped"]
    assert make() == 0
    assert sorted(saved[1:]) == ["teapot/180", "teapot/240", "teapot/300"]

    saved[:] = ["stopped"]
    (raw / "teapot/images/000.jpg").unlink()
    (raw / "teapot/images/060.jpg").write_bytes(b"broken")
    (raw / "teapot/masks/120.png").unlink()
    assert make() == 1
    assert "060.jpg: cannot read" in capsys.readouterr().err
    assert saved[1:] == ["teapot/120"]
    assert sorted(path.stem for path in pool.glob("teapot/cutouts/*")) == ["120", "180", "240", "300"]


def test_corrections_from_the_annotator_win(again):
    raw, pool, make = again
    make()
    before = {stem: picture(pool / f"teapot/masks/{stem}.png") > 0 for stem in ("000", "060", "240")}
    folder = offer(read_pool(pool), read_pool(pool).cutouts.values())
    with closing(Store(folder)) as store:
        ids = {row["name"][7:10]: row["id"] for row in store.images()}
        rows = {stem: store.objects(key)[0] for stem, key in ids.items()}
        assert np.array_equal(rle_mask(rows["000"]["value"]["segmentation"]), before["000"])
        erased = {"edits": [Edit(points=[48, 50], radius=6, erase=True)], "pending": "edits"}
        objects = [
            Write(id=rows["000"]["id"], value=Item(**rows["000"]["value"] | erased)),
            Write(id=rows["180"]["id"], value=None),
        ]
        marks = [Write(id=str(ids[stem]), value=Mark(status=to)) for stem, to in (("060", "done"), ("120", "skipped"))]
        store.apply(Change(id="edit", force=True, objects=objects, marks=marks))
    # Neither a second review nor another method undoes them.
    offer(read_pool(pool), read_pool(pool).cutouts.values())
    assert make("--plain") == 0
    cutouts = read_pool(pool).cutouts.values()
    assert [cutout.stem for cutout in cutouts if cutout.corrected] == ["000", "060", "120", "180"]
    assert [cutout.stem for cutout in cutouts if cutout.corrected and not cutout.used] == ["120", "180"]
    after = {stem: picture(pool / f"teapot/masks/{stem}.png") > 0 for stem in before}
    assert np.array_equal(after["060"], before["060"]) and not np.array_equal(after["240"], before["240"])
    assert (before["000"] ^ after["000"]).sum() == pytest.approx(np.pi * 6**2, rel=0.15) and not after["000"][50, 48]

    shutil.copy(raw / "teapot/images/300.jpg", raw / "teapot/images/000.jpg")
    make("--plain")
    assert not read_pool(pool).cutouts["teapot/000"].corrected


def test_a_review_outlasts_changes_of_metadata_and_name(again):
    raw, pool, make = again
    make()
    approved = picture(pool / "teapot/masks/120.png")
    with closing(Store(offer(read_pool(pool), read_pool(pool).cutouts.values()))) as store:
        ids = {row["name"][7:10]: str(row["id"]) for row in store.images()}
        statuses = {"000": "skipped", "060": "skipped", "120": "done", "180": "skipped"}
        marks = [Write(id=ids[stem], value=Mark(status=status)) for stem, status in statuses.items()]
        store.apply(Change(id="review", force=True, marks=marks))
    images = raw / "teapot/images"
    set_exif(images / "000.jpg", ExifTags.Base.Artist, "Someone")
    for stem in ("060", "120"):
        set_exif(images / f"{stem}.jpg", ExifTags.Base.Orientation, 6)
    (images / "180.jpg").rename(images / "back.jpg")
    for _ in range(2):
        assert make("--ignore-masks") == 0
        cutouts = read_pool(pool).cutouts.values()
        assert [one.stem for one in cutouts if one.corrected and not one.used] == ["000", "060", "back"]
        assert np.array_equal(picture(pool / "teapot/masks/120.png"), np.rot90(approved, -1))
        offer(read_pool(pool), cutouts)
    assert len(list(pool.glob("_review/teapot/000.*"))) == 1


def test_videos_give_cutouts_and_a_broken_one_is_named(again, capsys):
    raw, pool, make = again
    shutil.rmtree(raw / "teapot")
    rng = np.random.default_rng(0)
    for name in ("dog", "teapot"):
        write_video(raw / name / "turn.mp4", [toy_photo(name, degrees, 96, rng)[0] for degrees in range(0, 180, 45)])
    (raw / "dog/broken.mov").write_bytes(b"no video")
    assert make() == 1 and "broken.mov: cannot read this video" in capsys.readouterr().err
    cutouts = [one for one in read_pool(pool).cutouts.values() if one.object == "teapot"]
    for cutout, degrees in zip(cutouts, range(0, 180, 45), strict=True):
        assert overlap(picture(pool / cutout.mask_file) > 0, truth(f"teapot/{degrees}")) > 0.85

    made = (pool / cutouts[0].file).stat().st_mtime_ns
    shutil.rmtree(raw / "dog")
    assert make() == 0
    assert list(read_pool(pool).cutouts.values()) == cutouts and not list(pool.rglob("dog/*/*"))
    assert (pool / cutouts[0].file).stat().st_mtime_ns == made


def test_the_next_run_removes_what_a_killed_one_was_writing(again):
    _, pool, make = again
    make()
    for path in ("teapot/cutouts/000.png", "teapot/masks/000.png", "_review/teapot/000.jpg"):
        kill_while_writing(pool / path)
    assert make() == 0
    assert [path.name for path in pool.rglob(".*")] in ([], [".lock"])


def test_a_pool_overwrites_none_of_its_inputs(again, made_pool, capsys):
    raw, pool, make = again
    make()
    shutil.copytree(raw / "teapot", pool / "teapot", dirs_exist_ok=True)
    assert main(["pool", str(pool), "-o", str(pool)]) == 1 and "would overwrite" in capsys.readouterr().err
    assert (pool / "teapot/masks/000.png").read_bytes() == (raw / "teapot/masks/000.png").read_bytes()

    (centre,) = shutil.copytree(made_pool[1] / "_models", pool / "_models").glob("*/centre")
    main(["pool", str(raw), "-o", str(pool), "--centre", str(centre), "--steps", "1", "--plain"])
    assert (centre / "model_final.pth").is_file()


def test_review_opens_the_doubtful_and_the_named(made_pool, tmp_path, monkeypatch):
    pool, calls = shutil.copytree(made_pool[1], tmp_path / "pool"), []
    monkeypatch.setattr("synthgen.cli.review.haista", lambda words: calls.append(words) or 0)
    assert main(["review", str(pool), "teapot/0*", "--no-browser"]) == 0
    assert calls == [["annotate", str(pool / "_review"), "--no-browser"]]
    opened = {f"{path.parent.name}/{path.name.split('.')[0]}" for path in pool.glob("_review/*/*.jpg")}
    doubtful = {key for key, cutout in read_pool(pool).cutouts.items() if cutout.quality < 0.8}
    assert opened == {"dog/blank", "teapot/000", "teapot/060"} | doubtful


def test_a_folder_that_is_no_pool_is_left_alone(again, capsys):
    raw, _, make = again
    before = (raw / "teapot/masks/000.png").read_bytes()
    assert make(output=raw) == 1
    assert "is no pool" in capsys.readouterr().err and (raw / "teapot/masks/000.png").read_bytes() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "has version 2"),
        ("{", "is damaged"),
        ('{"version": 1, "unfinished": [], "cutouts": [{"object": "a", "stem": "b", "file": "../c.png"}]}', "outside"),
    ],
)
def test_other_indexes_are_refused(tmp_path, text, cause):
    (tmp_path / "pool.json").write_text(text)
    with pytest.raises(HaistaError, match=cause):
        read_pool(tmp_path)


def test_a_pool_follows_moves_and_renames_and_keeps_other_shoots(again, made_pool, tmp_path, capsys):
    raw, pool, make = again
    make()
    made = (pool / "teapot/masks/000.png").stat().st_mtime_ns
    first = raw.rename(tmp_path / "first")
    assert main(["review", str(pool), "*"]) == 1 and "has changed or moved" in capsys.readouterr().err
    assert main(read_pool(pool).command.replace(str(raw), str(first)).split()[1:]) == 0
    assert (pool / "teapot/masks/000.png").stat().st_mtime_ns == made

    (raw / "teapot").mkdir(parents=True)
    shutil.copy(made_pool[0] / "dog/images/000.jpg", raw / "teapot")
    assert make() == 1 and "another photo of this name" in capsys.readouterr().err
    (raw / "teapot/000.jpg").rename(raw / "teapot/005.jpg")
    assert make() == 0 and len(read_pool(pool).cutouts) == 7
    (raw / "teapot").rename(raw / "dog")
    assert make() == 0
    assert [cutout.object for cutout in read_pool(pool).cutouts.values()] == ["dog"] + ["teapot"] * 6


@pytest.mark.slow
def test_the_demo(tmp_path):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert all(cutout.used for cutout in read_pool(tmp_path / "pool").cutouts.values())
    assert len(json.loads((tmp_path / "composed/val.json").read_text())["images"]) == 40
