import shutil

import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog

from haista_d2 import Predictor
from helpers import save, small_file, train


@pytest.fixture
def coco(tmp_path):
    """The path of a small COCO file, with its images beside it."""
    return save(tmp_path / "data", small_file())


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """The file and the folder of a run of 4 steps, which tests must not change."""
    folder = tmp_path_factory.mktemp("finished")
    path = save(folder / "data", small_file())
    assert train(path, folder / "run", "train.max_iter=4", "train.checkpointer.period=2") == 0
    return path, folder / "run"


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return finished_run[0], shutil.copytree(finished_run[1], tmp_path / "copy")


@pytest.fixture(autouse=True)
def clean_up(tmp_path):
    """Forgets a test's data sets, and its checkpoints, which are 140 MB each."""
    before = [set(DatasetCatalog), set(MetadataCatalog)]
    yield
    for catalog, names in zip((DatasetCatalog, MetadataCatalog), before, strict=True):
        for name in set(catalog) - names:
            catalog.remove(name)
    for path in tmp_path.rglob("*.pth"):
        path.unlink()


@pytest.fixture(scope="session")
def predictor():
    return Predictor(device="cpu")


@pytest.fixture(scope="session")
def rgb_run(tmp_path_factory):
    """The folder of an RGB-only model's run of one step, which tests must not change."""
    folder = tmp_path_factory.mktemp("rgb")
    path = save(folder / "data", small_file())
    assert train(path, folder / "run", "train.max_iter=1", config="baselines/mask_rcnn_r18_fpn_cpu") == 0
    return folder / "run"
