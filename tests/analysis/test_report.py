import csv
import json
import re
import shutil
import zipfile

import numpy as np
import pytest

from haista_d2.analysis.matches import read_evaluation, save_evaluation
from haista_d2.cli import main
from helpers import ROOT, box_object, dump, metrics, save, sketched_file, small_file


def evaluate(config, path, run, *overrides):
    data = [f"data.val_json={path}", f"data.val_images={path.parent}", f"train.output_dir={run}"]
    return main(["train", "--config-file", config, "--eval-only", *data, *overrides])


def report(tmp_path, *inputs):
    """The page, and the rows of each table by its file's name."""
    assert (
        main(["report", *map(str, inputs), "-o", str(tmp_path / "report.html"), "--samples", "100", "--overwrite"]) == 0
    )
    tables = {
        path.stem[3:].partition("__")[0]: list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        for path in sorted((tmp_path / "report_tables").glob("*.csv"), reverse=True)
    }
    return (tmp_path / "report.html").read_text("utf-8"), tables


@pytest.fixture(scope="module")
def controls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    path = sketched_file(folder / "data")
    path.write_text(path.read_text().replace('"cat"', '"<script>cat"'))
    assert evaluate("baselines/zoom", path, folder / "=zoom") == 0
    assert evaluate("baselines/joined_strokes", path, folder / "joined") == 0
    return path, folder / "=zoom", folder / "joined"


def test_runs_stand_side_by_side_with_their_logged_figures_and_gains(controls, tmp_path):
    page, tables = report(tmp_path, *controls)
    zoom, joined = (metrics(run)[-1]["segm/AP"] for run in controls[1:])
    assert min(zoom, joined) > 70
    first, second = tables["mask_ap_table_1"]
    assert (first["Model"], first["Run"], first["APl"]) == ("Zoom model †", "'=zoom", "no objects")
    assert (float(first["AP"]), float(second["AP"])) == pytest.approx((zoom, joined))
    assert float(first["AP low"]) <= zoom + 1e-9 and zoom <= float(first["AP high"]) + 1e-9
    (gain,) = tables["gains_over_the_controls"]
    assert (gain["Control"], float(gain["Mask AP gain"])) == ("Joined strokes †", pytest.approx(zoom - joined))
    assert {cell["Mask AP"] for cell in tables["the_cells"]} == {"too few", "no objects"}
    assert "which strokes belong together" in page and "Interaction time</h2>" not in page and "study</h2>" not in page
    assert "<script" not in page and "&lt;script&gt;cat" in page
    assert page.count("data:image/jpeg") > 1
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def test_three_levels_of_assistance_fill_the_cells_of_one_analysis(tmp_path):
    rng, content = np.random.default_rng(0), small_file(1)
    content["images"][0].update(width=300, height=300)
    sides = [rng.integers(*limits, 2).tolist() for limits in ((15, 30), (40, 90), (100, 200)) for _ in range(14)]
    content["annotations"] = [box_object(n, 1, 3, 2 * n, 9, 2 * n + w, 9 + h) for n, (w, h) in enumerate(sides, 1)]
    path = save(tmp_path / "data", content)
    for style in ("minor", "minor", "medium", "major"):
        assert (
            evaluate("baselines/joined_strokes", path, tmp_path / "run", f"dataloader.test.mapper.style={style}") == 0
        )
    assert "segm/AP_assistance_major" in metrics(tmp_path / "run")[-1]
    shutil.rmtree(tmp_path / "data")
    page, tables = report(tmp_path, tmp_path / "run")
    assert "(9 of 27 cells)" in page and "data:image/png" in page and "the photo is gone" in page
    assert page.count("Mask AP (Table 1)") == 3
    assert {row["Effect"]: row["df"] for row in tables["factorial_anova_section_4_2"]}["size × assistance"] == "4"


def test_peoples_times_are_regressed_and_simulated_ones_are_not(tmp_path):
    rng, content = np.random.default_rng(0), small_file(1)
    content["annotations"] = []
    for key in range(1, 201):
        width, count, length, notched = (int(value) for value in rng.integers((20, 1, 2, 0), (60, 9, 12, 2)))
        strokes = [{"points": [5, 5, 5 + length, 5], "source": "human", "duration": 0.5}] * count
        entry = box_object(key, 1, 3, 0, 0, width, 40, strokes=strokes)
        # A notch adds curvature points, and no perimeter.
        if notched:
            entry["segmentation"] = [[0, 0, width / 2, 0, width / 2, 20, width, 20, width, 40, 0, 40]]
        entry["interaction_time"] = 1 + 0.02 * (2 * width + 80) + 0.7 * count + rng.normal(0, 0.1)
        content["annotations"].append(entry)
    made_up = {"strokes": [{"points": [1, 1], "source": "simulated"}], "interaction_time": 900}
    content["annotations"].append(box_object(999, 1, 3, 0, 0, 9, 9, **made_up))
    _, tables = report(tmp_path, dump(tmp_path / "timed.json", content))
    fit = {row["Predictor"]: row for row in tables["regression_of_interaction_time_section_4_4"]}
    assert [float(fit[name]["Seconds for each"]) for name in ("Perimeter", "Strokes")] == pytest.approx(
        [0.02, 0.7], rel=0.03
    )
    assert min(float(fit[name]["p"]) for name in ("Curvature points", "Stroke length")) > 0.01
    statistics = {row[""]: float(row["timed.json"]) for row in tables["statistics_table_3"]}
    people = content["annotations"][:-1]
    assert (statistics["with strokes drawn by people"], statistics["with strokes simulated"]) == (200, 1)
    assert statistics["Interaction time, s"] == pytest.approx(np.mean([entry["interaction_time"] for entry in people]))
    assert statistics["Sketching time, s"] == pytest.approx(np.mean([len(entry["strokes"]) / 2 for entry in people]))


def study_export(folder, *people):
    """A person is a name, the seconds of each drawing, and how many of the three they drew."""
    trials = [
        {"participant": name, "reference": "r", "object": "1", "size": "large", "condition": condition}
        | {"interaction_time": seconds, "iou": seconds / 20}
        for name, seconds, count in people
        for condition in ("rough", "fine", "strokes")[:count]
    ]
    folder.mkdir()
    dump(folder / "study.json", {"version": 1, "trials": trials})
    dump(folder / "annotations.json", small_file(0))
    return folder


def test_a_study_counts_each_finisher_once_and_leaves_no_stale_or_empty_part(controls, tmp_path):
    report(tmp_path, controls[1])
    earlier = study_export(tmp_path / "earlier", ("P1", 10, 2))
    later = study_export(tmp_path / "later", ("P1", 10, 3), ("P2", 900, 2))
    elsewhere = shutil.make_archive(tmp_path / "elsewhere", "zip", study_export(tmp_path / "other", ("P1", 16, 3)))
    page, tables = report(tmp_path, later, earlier, elsewhere, later / "study.json")
    assert tables.keys() == {"mean_seconds_table_4", "mean_iou_in_percent_table_5", "participants"}
    assert list(tables["mean_seconds_table_4"][2].values()) == ["large", "6", "13.0", "13.0", "13.0"]
    assert float(tables["mean_iou_in_percent_table_5"][2]["Rough outline"]) == pytest.approx(65)
    assert [(row["Participant"], row["Finished"]) for row in tables["participants"]] == [
        ("P1", "yes"),
        ("P1", "yes"),
        ("P2", "no"),
    ]
    assert re.findall(r"<h2[^>]*>(.*)</h2>", page) == ["The user study"] and "1 did not finish" in page


def test_corrections_are_no_sketches_and_two_exports_count_an_object_once(tmp_path):
    def drawn(key, seconds, source="model", *more):
        strokes = [{"points": [key, 5, 20, 5], "source": "human", "duration": 0.5}, *more]
        return box_object(key, 1, 3, 0, 0, 30, 40, strokes=strokes, interaction_time=seconds, mask_source=source)

    def file(name, *annotations):
        return dump(tmp_path / name, small_file(1) | {"annotations": annotations})

    box = {"points": [0, 0, 30, 40], "kind": "box"}
    earlier = file("earlier.json", drawn(1, 4), drawn(2, 8), drawn(3, 1))
    later = file("later.json", drawn(1, 4), drawn(2, 8), drawn(3, 2, "edited"), drawn(4, 1, "model", box), drawn(5, 9))
    page, tables = report(tmp_path, later, earlier)
    statistics = {row[""]: float(row["later.json"]) for row in tables["statistics_table_3"]}
    assert (statistics["Sketched objects"], statistics["Corrected objects, which are left out"]) == (3, 2)
    assert statistics["Interaction time, s"] == 7 and "The 3 timed objects" in page


def test_an_input_with_nothing_to_report_says_why(tmp_path, capsys):
    export = study_export(tmp_path / "export")
    (export / "study.csv").write_text("participant")
    (tmp_path / "cut.zip").write_bytes(b"PK")
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("config.yaml", "")
    causes = {"export": "no sketched object", "export/study.csv": "study.json", "cut.zip": "cannot be unpacked"}
    for name, cause in (causes | {"run.zip": "unpack it first"}).items():
        assert main(["report", str(tmp_path / name), "-o", str(tmp_path / "report.html")]) == 1
        assert cause in capsys.readouterr().err


def test_scores_against_a_models_own_masks_stay_out(controls, tmp_path, capsys):
    content = json.loads(controls[0].read_text())
    for entry in content["annotations"][:3]:
        entry["mask_source"] = "model"
    path = dump(tmp_path / "circular.json", content)

    def variant(name, **changes):
        run = shutil.copytree(controls[1], tmp_path / name)
        facts, tasks = read_evaluation(run / "inference")
        facts.pop("circular", None)
        save_evaluation(run / "inference", facts | {"file": str(path)} | changes, tasks)
        return run

    counted, unchecked = variant("counted", circular=3), variant("unchecked")
    page, tables = report(tmp_path, counted, unchecked, path)
    assert [row["Run"] for row in tables["mask_ap_table_1"]] == ["counted"]
    assert "3 objects are not scored" in page and "unchecked: was scored on 3 objects" in page
    assert [row["circular.json"] for row in tables["statistics_table_3"] if "never scored" in row[""]] == ["3"]
    assert main(["report", str(unchecked), "-o", str(tmp_path / "none.html")]) == 1
    assert "evaluate it again" in capsys.readouterr().err


def test_an_annotators_folder_gives_its_study(tmp_path):
    _, tables = report(tmp_path, shutil.copytree(ROOT / "tests/released/1/annotator", tmp_path / "folder"))
    assert [list(row.values()) for row in tables["participants"]] == [["p", "fine", "1", "no"]]


def test_what_is_no_input_is_named(controls, tmp_path, capsys):
    run = shutil.copytree(controls[1], tmp_path / "run")
    (run / "inference/matches.npz").write_bytes(b"PK")
    (tmp_path / "bare").mkdir()
    shutil.copy(run / "config.yaml", tmp_path / "bare")
    for path, cause in ((run, "is damaged"), (tmp_path / "bare", "--eval-only data.val_json"), (tmp_path, "is no run")):
        assert main(["report", str(path), "-o", str(tmp_path / "report.html"), "--overwrite"]) == 1
        assert cause in capsys.readouterr().err
    assert main(["train", "--config-file", "baselines/joined_strokes", f"train.output_dir={tmp_path}"]) == 1
    assert "nothing to learn" in capsys.readouterr().err
