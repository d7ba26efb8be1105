import unicodedata
from pathlib import Path

import pytest

from haista_d2 import HaistaError
from haista_d2.formats import find_photos, match_photos, read_psob, require_photos, validated
from helpers import dump, small_file


def dataset(*names, source="/elsewhere/labels.json"):
    entries = [name if isinstance(name, dict) else {"file_name": name} for name in names]
    images = [{"id": key, "width": 8, "height": 6} | entry for key, entry in enumerate(entries)]
    return validated(Path(source), {"images": images})


@pytest.mark.parametrize(
    ("name", "photos", "root", "found"),
    [
        ("val2017\\9.jpg", ["val2017/9.jpg", "9.jpg"], "/p", "val2017/9.jpg"),
        ("C:\\Users\\me\\val2017\\9.jpg", ["val2017/9.jpg", "9.jpg"], "/p", "val2017/9.jpg"),
        ({"coco_url": "http://example.org/val2017/9.jpg"}, ["val2017/9.jpg", "train2017/9.jpg"], "/p", "val2017/9.jpg"),
        ({"coco_url": "http://example.org/val2017/9.jpg"}, ["9.jpg"], "/coco/val2017", "9.jpg"),
        ("COCO_val2014_9.jpg", ["val2017/9.jpg"], "/lvis", "val2017/9.jpg"),
        ("/data/upload/3/a.jpg", ["a.jpg"], "/p/images", "a.jpg"),
        ("/data/local-files/?d=cats/a%20b.jpg", ["cats/a b.jpg", "dogs/a b.jpg"], "/p", "cats/a b.jpg"),
        ("images\\a.jpg", ["photos/a.jpg"], "/p", "photos/a.jpg"),
        ("a.jpg", ["cats/a.jpg", "dogs/b.jpg"], "/p", "cats/a.jpg"),
        ("Cam1/A.JPG", ["cam1/a.jpg"], "/p", "cam1/a.jpg"),
        ("a.jpg", ["a.jpg", "A.jpg"], "/p", "a.jpg"),
        ("é.jpg", [unicodedata.normalize("NFD", "é.jpg")], "/p", unicodedata.normalize("NFD", "é.jpg")),
        ("9.41 AM.png", ["9.41\u202fAM.png"], "/p", "9.41\u202fAM.png"),
        ("9.41\u202fAM.png", ["9.41\u202fAM.png", "9.41 AM.png"], "/p", "9.41\u202fAM.png"),
        ("/home/user1/set/a.jpg", ["a.jpg"], "/home/user2/set", "a.jpg"),
        ({"file_name": "a.png", "original_file_name": "a.heic"}, ["a.heic", "a.png"], "/p", "a.heic"),
        ({"file_name": "a.png", "original_file_name": "a.heic"}, ["a.png"], "/p", "a.png"),
        ({"file_name": "a.png", "original_file_name": "a.jpg"}, ["a.png", "sub/a.jpg"], "/p", "a.png"),
        ({"file_name": "a.png", "original_file_name": "a.heic"}, ["photos/a.heic"], "/p", "photos/a.heic"),
        ("cam2/0001.jpg", ["cam1/0001.jpg"], "/p", None),
        ("cam2/0001.jpg", ["0001.jpg"], "/p/cam1", None),
        ("val/0001.jpg", ["0001.jpg"], "/p/train", None),
        ("valid/images/0001.jpg", ["0001.jpg"], "/p/train/images", None),
        ("val/cats/0001.jpg", ["cats/0001.jpg"], "/p/train", None),
        ("val/cats/0001.jpg", ["0001.jpg"], "/p/train/cats", None),
        ("left/0001.jpg", ["0001.jpg", "left/0002.jpg"], "/p", None),
        ("images/0001.jpg", ["cam1/0001.jpg", "images/0002.jpg"], "/p", None),
        ("0001.jpg", ["cam1/0001.jpg", "cam2/0001.jpg"], "/p", None),
        ("a.JPG", ["a.jpg", "A.jpg"], "/p", None),
    ],
)
def test_a_name_and_its_photo(name, photos, root, found):
    assert match_photos(dataset(name), photos, Path(root)).get(0) == found


def test_the_other_names_of_a_file_tell_folders_apart():
    assert match_photos(dataset("day/1.png", "night/1.png"), ["1.png"]) == {}
    assert match_photos(dataset("day/1.png", "night/2.png"), ["1.png", "2.png"], Path("/p/day")) == {0: "1.png"}
    assert match_photos(dataset("1.png", "gone/1.png"), ["1.png"]) == {0: "1.png"}
    assert match_photos(dataset("1.png", "2.png"), ["1.png", "other/2.png"]) == {0: "1.png"}


def test_names_start_at_their_files_own_folder():
    file = dataset("1.jpg", "2.jpg", source="/p/valid/_annotations.coco.json")
    assert match_photos(file, ["train/1.jpg", "train/2.jpg", "valid/1.jpg"], Path("/p")) == {0: "valid/1.jpg"}
    assert match_photos(file, ["train/1.jpg", "train/2.jpg"], Path("/copy")) == {}


def test_on_the_disk_links_and_whole_paths_are_followed(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/9.ppm").touch()
    (tmp_path / "coco").mkdir()
    (tmp_path / "coco/val2017").symlink_to(tmp_path / "disk")
    found = find_photos(dataset("old/val2017/9.ppm", str(tmp_path / "disk/9.ppm"), "x" * 5000), tmp_path / "coco")
    assert found == {0: tmp_path / "coco/val2017/9.ppm", 1: tmp_path / "disk/9.ppm"}


def test_missing_images_are_named(coco):
    (coco.parent / "3.png").unlink()
    with pytest.raises(HaistaError, match=r"1 of 4 images are not in .*: 3\.png"):
        require_photos(read_psob(coco), coco.parent)


def test_a_namesake_in_another_folder_does_not_stand_in(coco):
    content = small_file(2)
    content["images"][0]["file_name"], content["images"][1]["file_name"] = "day/1.png", "night/1.png"
    with pytest.raises(HaistaError, match="2 of 2 images are not in"):
        require_photos(read_psob(dump(coco, content)), coco.parent)
