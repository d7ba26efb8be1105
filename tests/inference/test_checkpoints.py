"""A damaged checkpoint is refused in one line, whichever way it comes in."""

import shutil

import pytest
import torch

from haista_d2 import HaistaError, Predictor
from haista_d2.cli import main
from helpers import ROOT, save, sketched_file, small_file

pytest.importorskip("detectron2")

HEAD = "roi_heads.mask_head.deconv.weight"
FAULTS = {
    "a missing tensor": lambda content: content["model"].pop(HEAD),
    "a tensor of another shape": lambda content: content["model"].update({HEAD: torch.zeros(3)}),
    "NaN": lambda content: content["model"].update({HEAD: content["model"][HEAD] * torch.nan}),
    "no weights": lambda content: content.pop("model"),
    "a wrong argument": lambda content: content["description"]["architecture"]["backbone"].update(out_channels="x"),
    "a missing class": lambda content: content["description"]["classes"].pop(),
    "no input size": lambda content: content["description"].update(input_size={}),
    "no normalisation": lambda content: content["description"].update(normalisation={}),
    "another colour order": lambda content: content["description"]["normalisation"].update(input_format="YUV"),
    "a description that is text": lambda content: content.update(description="a model"),
}
COMMONEST = ["a missing tensor", "NaN", "a missing class"]


@pytest.fixture
def damaged(tmp_path, monkeypatch):
    """Puts a fault into a copy of the first release's run, which is small, and returns its folder's name."""
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "data", small_file())

    def damage(fault):
        shutil.copytree(ROOT / "tests/released/1/run", "run", dirs_exist_ok=True)
        content = torch.load("run/model_final.pth", weights_only=True)
        fault(content)
        torch.save(content, "run/model_final.pth")
        return "run"

    return damage


def refused(capsys, *command):
    status, message = main(list(command)), capsys.readouterr().err
    return status == 1 and "model_final.pth: " in message and message.count("\n") == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_the_predictor(damaged, fault):
    with pytest.raises(HaistaError, match=r"model_final\.pth: .*(fetch it again|earlier checkpoint)"):
        Predictor(damaged(FAULTS[fault]))


@pytest.mark.parametrize("fault", COMMONEST)
def test_segment_and_predict(damaged, tmp_path, capsys, fault):
    run, sketches = damaged(FAULTS[fault]), sketched_file(tmp_path / "photos")
    assert refused(capsys, "segment", str(sketches), "--images", "photos", "--model", run, "-o", "out.json")
    assert refused(capsys, "predict", run, "photos", "-o", "out.json")
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize("fault", [*COMMONEST, "no normalisation"])
@pytest.mark.parametrize(
    "way", ["--eval-only", "--resume train.max_iter=2", "train.init_checkpoint=run train.output_dir=new"]
)
def test_training_and_evaluation(damaged, capsys, fault, way):
    assert refused(capsys, "train", "--config-file", f"{damaged(FAULTS[fault])}/config.yaml", *way.split())


def test_resuming_needs_the_optimisers_state(damaged, capsys):
    run = damaged(lambda content: content.pop("optimizer"))
    assert refused(capsys, "train", "--config-file", f"{run}/config.yaml", "--resume", "train.max_iter=2")


def test_weights_from_elsewhere_must_be_finite_too(damaged, capsys):
    run = damaged(lambda content: (FAULTS["NaN"](content), content.pop("description")))
    start = [f"train.init_checkpoint={run}", "train.init_convention=torchvision", "train.output_dir=new"]
    assert refused(capsys, "train", "--config-file", f"{run}/config.yaml", *start)
