"""Kills at random moments, full disks and no network. Nothing whole is lost, and the same command goes on."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import httpx2
import numpy as np
import psutil
import pytest
import torch
from PIL import Image

from annotator_driver import api_of, start_server
from haista_d2.annotator.store import Store
from helpers import ROOT, checkpoint, dump, save, sketched_file, small_file, train_arguments
from synthgen.samples import write_backgrounds, write_turntable

pytestmark = pytest.mark.slow
KILLS = 20


def start(command, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A test run in the background would hand down a Ctrl-C that is ignored.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, command)], env=environment, start_new_session=True, **pipes
    )


def run(command, status=0, **environment):
    process = start(command, **environment)
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == status and "Traceback" not in printed, printed
    return printed


def visible(folder):
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def require_whole(folder):
    for path in visible(folder):
        if path.suffix == ".pth":
            content = torch.load(path, weights_only=True, mmap=True)
            assert content["model"] if path.name.startswith("model_") else content
        elif path.suffix in (".png", ".jpg"):
            Image.open(path).load()
        elif path.suffix == ".json" and path.name != "metrics.json":
            json.loads(path.read_bytes())


def files(folder):
    """Their bytes, without the folder's own name, and without the runs that a pool keeps."""
    paths = [path for path in visible(folder) if "_models" not in path.parts]
    return {path.relative_to(folder): path.read_bytes().replace(bytes(folder), b"") for path in paths}


def weights(folder):
    return {key: value.numpy().tobytes() for key, value in checkpoint(folder)["model"].items()}


def training(folder):
    path = save(folder / "data", small_file())
    recipe = "train.max_iter=30", "train.checkpointer.period=8", "dataloader.train.num_workers=1"
    return lambda out: ["haista_d2", *train_arguments(path, out, *recipe, flags=["--resume"])], weights


def segmenting(folder):
    path = sketched_file(folder / "data")
    content = json.loads(path.read_text())
    content["images"] = [content["images"][0] | {"id": key} for key in range(40)]
    content["annotations"] = [content["annotations"][0] | {"id": key, "image_id": key} for key in range(40)]
    words = ["haista_d2", "segment", dump(path, content), "--images", path.parent]
    return lambda out: [*words, "-o", out / "masks.json", "--visualize", out, "--overwrite"], files


def pooling(folder):
    write_turntable(folder / "raw", 6, 96)
    return lambda out: ["synthgen", "pool", folder / "raw", "-o", out, "--vgg", "none", "--steps", 40], files


def composing(folder):
    write_backgrounds(folder / "scenes", 10, (320, 240))
    words = ["synthgen", "compose", ROOT / "tests/released/1/pool", "--scenes", folder / "scenes", "--val", 0]
    return lambda out: [*words, "-n", 600, "--width", 320, "--height", 240, "--workers", 2, "-o", out], files


JOBS = pytest.mark.parametrize("job", [training, segmenting, pooling, composing])


def stamps(folder):
    return {(entry.name, entry.stat().st_mtime_ns) for entry in os.scandir(folder)} if folder.exists() else set()


def until_it_writes(process, folder):
    """Most of a short run is start-up, in which a kill tests nothing."""
    before = stamps(folder)
    while process.poll() is None:
        try:
            if stamps(folder) != before:
                return
        except FileNotFoundError:
            return
        time.sleep(0.005)


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a disk of its own, and a function that leaves that many bytes free."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=900m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")

    def leave(free):
        (disk / "filler").unlink(missing_ok=True)
        if free is not None:
            with (disk / "filler").open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - free)

    yield disk, leave
    subprocess.run(["umount", "--lazy", disk], check=True)


@JOBS
def test_twenty_kills_change_nothing(tmp_path, job):
    command, result = job(tmp_path)
    process = start(command(tmp_path / "calm"))
    until_it_writes(process, tmp_path / "calm")
    began = time.monotonic()
    assert process.communicate()[0] and process.returncode == 0
    length, expected = time.monotonic() - began, result(tmp_path / "calm")

    rng, kills, out = np.random.default_rng(0), 0, tmp_path / "rough"
    # `segment` starts over each time, and the others get through in about ten goes.
    longest = length * (0.8 if job is segmenting else 0.2)
    while kills < KILLS:
        process = start(command(out))
        until_it_writes(process, out)
        try:
            process.communicate(timeout=rng.uniform(0, longest))
        except subprocess.TimeoutExpired:
            had_checkpoint, children = any(out.glob("*.pth")), psutil.Process(process.pid).children(recursive=True)
            process.kill()
            process.communicate(timeout=30)
            assert not any(map(is_running, psutil.wait_procs(children, timeout=0.2)[1]))
            require_whole(out)
            assert any(out.glob("*.pth")) >= had_checkpoint
            kills += 1
        else:
            assert process.returncode == 0 and result(out) == expected
            shutil.rmtree(out)
    run(command(out))
    assert result(out) == expected


@JOBS
def test_a_full_disk_is_named_and_changes_nothing(tmp_path, job, small_disk):
    (command, result), (disk, leave) = job(tmp_path), small_disk
    run(command(tmp_path / "calm"))
    expected, needed = result(tmp_path / "calm"), sum(path.stat().st_size for path in visible(tmp_path / "calm"))
    for free in (0, 24_000, int(0.4 * needed)):
        leave(free)
        assert "No space left on device" in run(command(disk / "out"), 1)
        require_whole(disk / "out")
    leave(None)
    run(command(disk / "out"))
    assert result(disk / "out") == expected


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@JOBS
def test_ctrl_c_ends_quietly_and_leaves_no_workers(tmp_path, job):
    process = start(job(tmp_path)[0](tmp_path / "out"))
    until_it_writes(process, tmp_path / "out")
    time.sleep(0.1)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[0] and process.returncode == 130
    assert not any(map(is_running, psutil.wait_procs(children, timeout=2)[1]))
    require_whole(tmp_path / "out")


def add_object(url, key):
    value = {"image_id": 1, "strokes": [{"points": [5.5, 6.5] * 300}], "pending": "strokes"}
    objects = [{"id": f"{key}-{half}", "value": value} for half in "ab"]
    return call(url, "POST", "/changes", json={"id": key, "objects": objects})


def call(url, method, path, **options):
    with httpx2.Client(**api_of(url), verify=False) as client:  # Plain HTTP, and loading certificates is slow.
        return client.request(method, path, **options)


def stored_keys(folder):
    with closing(sqlite3.connect(folder / "haista.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with closing(Store(folder)) as store:
        ids = [row["id"] for row in store.objects(1)]
    keys = {key[:-2] for key in ids}
    assert len(ids) == 2 * len(keys)
    return keys


def test_the_annotator_keeps_all_that_it_confirmed_through_twenty_kills(tmp_path):
    folder, rng, confirmed = sketched_file(tmp_path / "photos").parent, np.random.default_rng(0), set()
    for turn in range(KILLS):
        process, url = start_server(folder)
        call(url, "GET", "/images").raise_for_status()
        threading.Timer(rng.uniform(0, 0.5), process.kill).start()
        with pytest.raises(httpx2.TransportError):
            for number in range(10**6):
                add_object(url, key := f"{turn}x{number}").raise_for_status()
                confirmed.add(key)
        process.communicate()
        assert confirmed <= stored_keys(folder)
    assert len(confirmed) > KILLS


def test_the_annotator_says_when_the_disk_is_full_and_then_goes_on(small_disk):
    disk, leave = small_disk
    folder = sketched_file(disk / "photos").parent
    process, url = start_server(folder)
    try:
        call(url, "GET", "/images").raise_for_status()
        leave(60_000)
        answers = {f"k{number}": add_object(url, f"k{number}") for number in range(30)}
        assert answers["k29"].status_code == 503 and "disk is full" in answers["k29"].json()["detail"]
        assert stored_keys(folder) == {key for key, answer in answers.items() if answer.status_code == 204} != set()
        leave(None)
        assert add_object(url, "k29").status_code == 204 and "k29" in stored_keys(folder)
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)


def test_without_a_network_the_message_names_the_weights_and_the_way_round(tmp_path):
    path = save(tmp_path / "data", small_file())
    write_turntable(tmp_path / "raw", 2, 96)
    # A port of our own that takes no connections.
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cut_off = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "cache")}
        training = train_arguments(path, tmp_path / "run", "train.init_checkpoint=timm/resnet18.tv_in1k")
        last = run(["haista_d2", *training], 1, **cut_off).splitlines()[-1]
        assert "timm/resnet18.tv_in1k" in last and "train.init_checkpoint=FOLDER" in last
        last = run(["synthgen", "pool", tmp_path / "raw", "-o", tmp_path / "pool"], 1, **cut_off).splitlines()[-1]
        assert "timm/vgg16.tv_in1k" in last and "--vgg FOLDER" in last
