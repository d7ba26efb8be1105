"""Runs the commands and the code that the manual shows, in order, on small data."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import httpx2
import pytest
import torch
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image
from skimage import data as sample_photos

from haista_d2 import get_config
from haista_d2.cli import main as haista
from haista_d2.formats import read_image
from helpers import ROOT, TINY, as_lvis_v1, dump, save, sketched_file, small_file
from synthgen.cli import main as synthgen
from synthgen.samples import write_backgrounds, write_turntable

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "projects/synthgen/README.md",
]
# Measurements on public data, and what would install, test or meet other machines.
NOT_RUN = re.compile(r"\$[A-Z]|^(pip|conda|pytest|torchrun|python benchmarks|synthgen demo)")


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", Path(ROOT, page).read_text("utf-8"), re.DOTALL)


def smaller(words):
    """The same command with fewer steps and images, and no downloads."""
    if words[:2] == ["synthgen", "pool"]:
        return [*words, "--vgg", "none", "--steps", "40"]
    if words[0] == "synthgen":
        return {"compose": [*words, "-n", "10"], "stress": [*words, "-n", "1"], "review": [*words, "--port", "0"]}[
            words[1]
        ]
    if words[1] == "annotate":
        return [*words, "--no-browser", "--port", "0"]
    if words[1] != "train" or "--eval-only" in words:
        return words
    cfg = get_config(words[words.index("--config-file") + 1])
    sizes = TINY if "roi_heads" in cfg.model else ["train.init_checkpoint="] * ("timm" in cfg.train.init_checkpoint)
    count = ["data.generate.count=10"] * ("count" in (cfg.data.generate or ()))
    words = [{"8": "1", "train.batch_size=16": "train.batch_size=4"}.get(word, word) for word in words]
    steps = 60 if "raw_dir" in cfg.data else 1
    return [*words, *sizes, *count, f"train.max_iter={steps}", *["train.batch_size=2"] * bool(cfg.train.batch_size)]


def follow(page, **names):
    ran = 0
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        for line in text.replace("\\\n", " ").splitlines() if language == "sh" else []:
            line = re.sub(r"^(\w+=\S+ )?\./run ", "", line).replace("python train_net.py", "haista train")
            if (words := shlex.split(line, comments=True)) and not NOT_RUN.search(line):
                program, *words = smaller(words)
                assert {"haista": haista, "synthgen": synthgen}[program](words) == 0, line
                ran += 1
    return ran, names


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A working directory with the files that the manual names. A server hands over its application, and returns."""
    monkeypatch.chdir(tmp_path)
    sketched = sketched_file(tmp_path / "images")
    for name in ("photos", "new_photos"):
        shutil.copytree("images", name)
    for name in ("sketches", "instances", "reference"):
        shutil.copy(sketched, f"{name}.json")
    for name in ("train", "val", "test", "in"):
        dump(tmp_path / f"{name}.json", small_file())
    served = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: served.append(server.config.app))
    return served


def test_the_page_on_formats(desk):
    ran, names = follow("docs/formats.md")
    assert ran == 2 and len(names["dataset"].annotations) == 8 and Path("as_coco/annotations").is_dir()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.parametrize("kind", ["yacs", "lazy"])
def test_your_own_project_takes_a_step(desk, tmp_path, kind):
    import detectron2
    from detectron2.config import LazyConfig
    from detectron2.utils.events import EventStorage

    from zoo import stock_model, zoo_file

    cfg, source = stock_model()
    zoo_file(tmp_path, source).rename("model_final_f10217.pkl")
    lazy = LazyConfig.load(
        str(Path(detectron2.__file__).with_name("model_zoo") / "configs/common/models/mask_rcnn_fpn.py")
    )
    shared, *own = (text for _, text in blocks("docs/your-project.md"))
    exec(shared + own[kind == "lazy"], names := {"cfg": cfg, "lazy": lazy.model})
    with EventStorage():
        sum(names["model"](next(iter(names["loader"]))).values()).backward()
    gradient = names["model"].backbone.bottom_up.stem.conv1.weight.grad
    assert torch.isfinite(gradient).all() and gradient[:, 3].any()
    if kind == "yacs":
        cfg.INPUT.MIN_SIZE_TEST, cfg.MODEL.RPN.POST_NMS_TOPK_TEST = 64, 5
        names.update(image=read_image("images/1.png"), strokes=[[(5, 6), (34, 31)]])
        exec("".join(own[2:]), names)
        assert (names["picture"] != names["image"]).any()


@pytest.mark.slow
def test_the_readme_and_the_pages_on_training(desk):
    strokes = [[(5, 6), (34, 31)]]
    assert follow("README.md", image=read_image("images/1.png"), strokes=strokes)[1]["result"].mask.any()
    for name in ("train", "val"):
        save(Path("datasets/coco"), as_lvis_v1(small_file()), f"{name}.json").rename(f"lvis_v1_{name}.json")
        Path("datasets/lvis").mkdir(exist_ok=True)
        shutil.copy(f"lvis_v1_{name}.json", "datasets/lvis")
    assert all(follow(f"docs/{name}.md")[0] for name in ("files", "strokes", "training", "scaling"))
    shutil.copytree("images", "dataset")
    shutil.copy("sketches.json", "dataset/train.json")
    data = [f"data.{split}_{key}" for split in ("train", "val") for key in (f"json={split}.json", "images=images")]
    rgb = ["haista", "train", "--config-file", "baselines/mask_rcnn_r18_fpn_cpu", *data, "train.output_dir=output/rgb"]
    assert haista(smaller(rgb)[1:]) == 0
    assert follow("docs/report.md")[0] and "Runs side by side" in Path("report.html").read_text("utf-8")
    shutil.rmtree("output/mine")
    Image.fromarray(sample_photos.coffee()).save("photo.jpg")
    assert follow("docs/zoom.md")[1]["fixed"].mask.sum() > 20000


@pytest.mark.slow
def test_the_pages_on_the_annotator(desk, monkeypatch):
    for name in ("5.png", "0.png"):
        Image.fromarray(sample_photos.coffee()).save(Path("photos", name))
    shape = {"label": "cup", "points": [[5, 5], [30, 5], [30, 30]]}
    Path("labelme_folder").mkdir()
    dump(Path("labelme_folder/1.json"), {"shapes": [shape], "imagePath": "1.png", "imageHeight": 60, "imageWidth": 80})
    monkeypatch.setenv("HAISTA_TOKEN", "long-secret")
    assert haista(smaller(["haista", "annotate", "photos", "--import", "instances.json"])[1:]) == 0
    monkeypatch.setattr(httpx2, "Client", lambda **options: TestClient(desk[0], **options))
    monkeypatch.setitem(sys.modules, "httpx", httpx2)
    api = follow("docs/annotator-api.md")[1]["api"]
    marks = [{"id": str(key), "value": {"status": "done"}} for key in (2, 3, 4, 5)]
    api.post("/changes", json={"id": "more", "marks": marks}).raise_for_status()
    assert follow("docs/annotator.md")[0] == 6 and Path("output/mine/model_final.pth").exists()


@pytest.mark.slow
def test_the_pages_on_synthgen(desk):
    write_turntable(Path("raw"), 10, 96)
    Path("raw/teapot").rename("raw/cup")
    write_backgrounds(Path("scenes"), 5, (96, 96))
    assert follow("projects/synthgen/README.md")[0] and json.loads(Path("found.json").read_bytes())["images"]
    for name, target in (("RAW_DIR", "raw"), ("DIR", "scenes"), ("RUN_DIR", "output/mine")):
        Path(name).symlink_to(target)
    assert follow("docs/synthgen-pool.md")[0] and follow("docs/synthgen-scenes.md")[0]
    assert Path("RUN_DIR/stress.png").exists()
