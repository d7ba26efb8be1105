import shutil
import sys
from importlib.util import find_spec

import pytest

from haista_d2 import Predictor
from helpers import save, small_file, train


class SkipWithoutDetectron2:
    """Skips a test that imports or looks for a library of training, or its whole file if the import is at the top."""

    LIBRARIES = ("detectron2", "lvis", "omegaconf", "pymatting", "timm", "transformers")

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in cls.LIBRARIES:
            pytest.skip(f"needs {name}", allow_module_level=True)


if find_spec("detectron2"):
    from detectron2.data import DatasetCatalog, MetadataCatalog

    CATALOGS = [DatasetCatalog, MetadataCatalog]
else:
    sys.meta_path.append(SkipWithoutDetectron2)
    CATALOGS = []


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """The annotator's tokens stay out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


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
    before = [set(catalog) for catalog in CATALOGS]
    yield
    for catalog, names in zip(CATALOGS, before, strict=True):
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
