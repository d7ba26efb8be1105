import json
import subprocess
import sys

import pytest

from haista_d2.cli import main
from haista_d2.cli.simulate import PRESET_NAMES
from haista_d2.formats import read_psob
from haista_d2.strokes import PRESETS
from helpers import as_lvis_v1, box_object, dump, small_file


def simulate(path, *options):
    output = path.with_name("out.json")
    assert main(["simulate", str(path), "-o", str(output), "--overwrite", *options]) == 0
    return json.loads(output.read_text())


def test_simulate_adds_strokes_and_changes_nothing_else(coco):
    content = small_file()
    content["annotations"][0]["strokes"] = [{"points": [5, 6], "source": "human"}]
    content["annotations"][1]["iscrowd"] = 1
    result = simulate(dump(coco, content))
    assert result["annotations"][:2] == content["annotations"][:2]
    for entry in result["annotations"][2:]:
        assert {(stroke["source"], len(stroke)) for stroke in entry.pop("strokes")} == {("simulated", 2)}
    assert result == content | {"info": {"psob_version": 1}}


def test_the_seed_decides_the_strokes(coco):
    assert simulate(coco, "--seed", "1") == simulate(coco, "--seed", "1") != simulate(coco, "--seed", "2")


def test_a_psob_like_subset_of_lvis(tmp_path):
    content = as_lvis_v1(small_file(0))
    content["categories"] = [{"id": n, "name": f"c{n}", "frequency": "c"} for n in range(1, 201)]
    for image in range(600):
        sizes = {"width": 80, "height": 60, "neg_category_ids": [1, 200], "not_exhaustive_category_ids": []}
        content["images"].append({"id": image, "coco_url": f"http://host/train2017/{image}.jpg"} | sizes)
        for k, category in enumerate([1 + (image * 3 + k) % 115 for k in range(3)] + [116 + image % 85]):
            content["annotations"].append(box_object(4 * image + k, image, category, 5, 5, 40, 40))
    path = dump(tmp_path / "lvis.json", content)
    result = simulate(path, "--top-categories", "115", "--objects-per-image", "1.3", "--preset", "train")
    assert [category["id"] for category in result["categories"]] == list(range(1, 116))
    sketched = [entry["image_id"] for entry in result["annotations"] if "strokes" in entry]
    assert (len(result["annotations"]), len(sketched), len(set(sketched))) == (1800, 780, 600)
    assert result["images"][0]["neg_category_ids"] == [1]
    assert read_psob(tmp_path / "out.json").is_lvis
    other = simulate(path, "--categories-of", str(dump(tmp_path / "train.json", result)), "--objects-per-image", "0.1")
    assert other["categories"] == result["categories"]


def test_categories_by_name_or_id(coco, capsys):
    assert simulate(coco, "--categories", "dog") == simulate(coco, "--categories", "17")
    assert {entry["category_id"] for entry in simulate(coco, "--categories", "dog")["annotations"]} == {17}
    assert main(["simulate", str(coco), "-o", str(coco), "--overwrite", "--categories", "dog"]) == 1
    assert main(["simulate", str(coco), "-o", "unused.json", "--categories", "eel"]) == 1
    assert "no category 'eel'" in capsys.readouterr().err
    assert read_psob(coco).content == small_file()


def test_check_describes_a_clean_file(coco, capsys):
    content = small_file()
    content["annotations"][0]["strokes"] = [{"points": [5, 6, 34, 6], "source": "human"}]
    assert main(["check", str(dump(coco, content)), "--images", str(coco.parent)]) == 0
    text = capsys.readouterr().out
    # 29 of 2 × (29 + 25) pixels.
    for fact in ("COCO with strokes", "1 human", "26.9% of the perimeter", "4.0 points", "errors: 0, warnings: 0"):
        assert fact in text


def test_check_names_every_problem(coco, capsys):
    content = small_file()
    content["annotations"][0]["bbox"] = [40, 40, 10, 10]
    content["annotations"][1]["segmentation"] = [[44, 21, 71, 54, 71, 21, 44, 54]]
    content["annotations"][2]["segmentation"] = [[1, 2, 3]]
    content["annotations"][4]["strokes"] = [{"points": [79, 59]}]
    content["images"][1]["width"] = 90
    (coco.parent / "4.png").unlink()
    assert main(["check", str(dump(coco, content)), "--images", str(coco.parent)]) == 1
    text = capsys.readouterr().out
    for problem in (
        "the mask's): 1, with id 1",
        "does: 1, with id 2",
        "far from their mask: 1, with id 5",
    ):
        assert problem in text
    for problem in ("annotation 3: its", "2.png: is 80×60 but annotated as 90×60", "4.png is not in", "errors: 3"):
        assert problem in text


@pytest.mark.parametrize(("command", "absent"), [("--help", "numpy"), ("check", "torch"), ("simulate", "torch")])
def test_commands_import_no_more_than_they_need(coco, command, absent):
    arguments = [command, str(coco), *(["-o", str(coco), "--overwrite"] if command == "simulate" else [])]
    code = f"import sys; sys.modules[{absent!r}] = None; from haista_d2.cli import main; sys.exit(main({arguments}))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "line",
    [
        "haista --help",
        "haista annotate absent",
        "haista annotate . --model absent",
        "haista check absent.json",
        "haista convert absent -o out --format yolo",
        "haista convert . -o out --format yollo",
        "haista export absent -o out",
        "haista pack absent -o out.safetensors",
        "haista predict . . -o out.json --threshold 5",
        "haista report absent -o out.html",
        "haista segment absent.json --images . -o out.json",
        "haista segment . --images . -o out.json --device gpu",
        "haista sharpen absent.json --images . -o out.json",
        "haista simulate . -o out.json --preset tset",
        "haista train --config-file haista/r50",
        "haista train --config-file quickstart train.seed 1",
        "haista train --config-file quickstart data.train_json=absent.json",
        "synthgen --help",
        "synthgen compose . --scenes . -n 5 -o out --scale -1",
        "synthgen pool absent -o out",
        "synthgen review absent",
        "synthgen stress absent",
    ],
)
def test_help_and_mistakes_wait_for_no_library(tmp_path, line):
    program, *words = line.replace("haista ", "haista_d2 ").split()
    code = f"import sys; sys.modules['numpy'] = None; from {program}.cli import main; sys.exit(main({words}))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert (
        (done.returncode == 0) if "--help" in words else ("error: " in done.stderr and "Traceback" not in done.stderr)
    )


def test_the_command_offers_every_preset():
    assert list(PRESET_NAMES) == list(PRESETS)
