"""Someone else's run folder runs no code."""

import pytest
import yaml

from haista_d2 import HaistaError, get_config
from haista_d2.cli import main
from haista_d2.engine.config_files import config_names
from haista_d2.engine.nodes import config_yaml
from haista_d2.modeling import Mask2Former
from helpers import train

CALL = {"_target_": "os.mkdir", "path": "made"}


@pytest.mark.parametrize(
    "evaluator",
    [
        CALL,
        CALL | {"_target_": "haista_d2.formats.atomic.os.mkdir"},
        CALL | {"_target_": "${train.init_convention}"},
        {"_target_": "haista_d2.get_config", "name": "theirs.py"},
        {"_target_": "detectron2.data.get_detection_dataset_dicts", "names": "haista_val", "proposal_files": ["x"]},
        "${oc.create:{_target_: os.mkdir, path: made}}",
        "${oc.select:absent,{_target_: os.mkdir, path: made}}",
    ],
)
def test_a_config_that_could_run_code_is_refused(finished_run, tmp_path, monkeypatch, capsys, evaluator):
    monkeypatch.chdir(tmp_path)
    config = yaml.safe_load((finished_run[1] / "config.yaml").read_text())
    config["dataloader"]["evaluator"] = evaluator
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    overrides = [f"train.init_checkpoint={finished_run[1]}", "train.output_dir=out"]
    assert main(["train", "--config-file", "config.yaml", "--eval-only", *overrides]) == 1
    assert "--trust-config" in capsys.readouterr().err and not (tmp_path / "made").exists()
    if evaluator is CALL:
        assert get_config("config.yaml", trusted=True).dataloader.evaluator == CALL


def test_yaml_tags_call_nothing(tmp_path):
    (tmp_path / "config.yaml").write_text(f"model: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    with pytest.raises(HaistaError, match="could not determine a constructor"):
        get_config(tmp_path / "config.yaml")
    assert not (tmp_path / "made").exists()


def test_all_packaged_configs_need_no_trust(tmp_path):
    together = {name: yaml.safe_load(config_yaml(get_config(name))) for name in config_names()}
    together["paths"] = {"literal": r"a\${b}/c"}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(together))
    assert get_config(tmp_path / "all.yaml").keys() == together.keys()


def test_a_described_mask2former_cannot_name_code_to_fetch():
    parts = dict.fromkeys(("backbone", "num_classes", "test_topk_per_image", "pixel_mean", "pixel_std", "input_format"))
    with pytest.raises(HaistaError, match=r"head\.attn_implementation"):
        Mask2Former(head={"attn_implementation": "someone/kernel"}, **parts)


def test_a_mistake_in_a_python_config_is_one_line(coco, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("a = 1\nb = c\n")
    assert train(coco, tmp_path, config=tmp_path / "mine.py") == 1
    assert capsys.readouterr().err == f"error: {tmp_path}/mine.py, line 2: NameError: name 'c' is not defined\n"
