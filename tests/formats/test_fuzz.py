"""Whatever a file holds, the reader names what is wrong, or hands on what everything after it can use."""

import copy
import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from haista_d2 import HaistaError
from haista_d2.formats import masks, read_psob, write_psob
from haista_d2.formats.check import check_file
from haista_d2.formats.packed import read_packed, unpack
from haista_d2.formats.sketch import sketch_file
from haista_d2.strokes import PRESETS
from helpers import dump, mask_rle, small_file

fuzzed = settings(
    max_examples=200, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)

ODD = [
    0,
    1,
    -1,
    3,
    1.0,
    0.5,
    "1",
    "",
    "\ud800",
    True,
    None,
    2**31,
    2**70,
    10**400,
    1e308,
    float("nan"),
    [],
    {},
    [[]],
    [[True, False] * 3],
]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.floats(-200, 300) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["size", "counts", "points"]), inner),
    max_leaves=8,
)
MASK = np.pad(np.ones((20, 30), bool), ((10, 30), (10, 40)))


def sound_file():
    content = small_file(2)
    content["info"]["psob_version"] = 1
    content["images"][0].update(neg_category_ids=[17], not_exhaustive_category_ids=[])
    content["categories"][0].update(frequency="r", image_count=3, synset="cat.n.01")
    first, second, third, _ = content["annotations"]
    first["strokes"] = [{"points": [5, 6, 9.5, 6], "source": "human", "duration": 0.4}]
    second["segmentation"] = mask_rle(MASK)
    third["segmentation"] = {"size": [60, 80], "counts": [70, 20, 4710]}
    return content


def places(node, path=()):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*path, key)
        yield from places(value, (*path, key))


def outcome(read, path):
    try:
        return read(path)
    except HaistaError as error:
        assert path.name in str(error) and "\n" not in str(error)
        return str(error)


def use(path):
    from haista_d2.evaluation.matcher import match
    from haista_d2.evaluation.summary import average_precisions
    from haista_d2.evaluation.truth import Truth

    whole, packed = outcome(read_psob, path), outcome(read_packed, path)
    outcome(check_file, path)
    if isinstance(whole, str):
        assert packed == whole
        return
    for entry, small in zip(whole.annotations, packed.annotations, strict=True):
        assert (small["id"], small["image_id"]) == (entry["id"], entry["image_id"])
        assert (unpack(small["packed"])["segmentation"] if small["packed"] else []) == masks.usable(
            entry.get("segmentation")
        )
    truth = Truth(whole)
    average_precisions(truth, match(truth, [], "segm", 100)[0])
    sketch_file(whole, PRESETS["test"])
    write_psob(path, whole.content)
    assert len(read_psob(path).annotations) == len(whole.annotations)


def changed(content, place, value, remove=False):
    node = content
    for key in place[:-1]:
        node = node[key]
    node.pop(place[-1]) if remove else node.__setitem__(place[-1], copy.deepcopy(value))
    return content


@pytest.mark.parametrize("value", ODD, ids=range(len(ODD)))
def test_an_odd_value_in_each_place(tmp_path, value):
    for place in places(sound_file()):
        if place[:2] not in (("images", 1), ("annotations", 3)) and place[-1] not in range(2, 8):
            use(dump(tmp_path / "data.json", changed(sound_file(), place, value)))


@fuzzed
@given(st.lists(st.tuples(st.sampled_from(list(places(sound_file()))), VALUES, st.booleans()), min_size=1, max_size=2))
def test_any_value_in_any_place(tmp_path, changes):
    content = sound_file()
    for place, value, remove in changes:
        if place in set(places(content)):
            changed(content, place, value, remove)
    use(dump(tmp_path / "data.json", content))


@fuzzed
@given(st.integers(0, 1200), st.integers(0, 30), st.binary(max_size=4))
def test_any_damage_to_the_bytes(tmp_path, start, length, patch):
    text = json.dumps(sound_file()).encode()
    (tmp_path / "data.json").write_bytes(text[:start] + patch + text[start + length :])
    use(tmp_path / "data.json")


@pytest.mark.parametrize("extra", [b'"note": "\xff"', b'"note": 1e999', b'"\\ud800": 1'])
def test_an_odd_key_in_a_usual_annotation(tmp_path, extra):
    (tmp_path / "data.json").write_bytes(json.dumps(small_file(1)).encode().replace(b'"area"', extra + b', "area"'))
    use(tmp_path / "data.json")


@fuzzed
@given(st.integers(0, 70), st.integers(0, 3), st.text(st.characters(min_codepoint=32, max_codepoint=130), max_size=3))
def test_rle_that_passes_is_what_pycocotools_reads(start, length, patch):
    rle = mask_rle(MASK)
    rle["counts"] = rle["counts"][:start] + patch + rle["counts"][start + length :]
    try:
        masks.validate(rle, MASK.shape)
    except ValueError as error:
        assert "RLE counts" in str(error)
    else:
        assert np.array_equal(masks.decode_patch(rle, MASK.shape).full(MASK.shape), coco_mask.decode(rle))


def huge_file(folder):
    with (folder / "data.json").open("wb") as file:
        file.truncate(9 * 10**9)


def huge_image(folder):
    Image.new("1", (20000, 10000)).save(folder / "1.png")
    dump(folder / "data.json", small_file(1))


def huge_object(**fields):
    def write(folder):
        content = small_file(1)
        content["images"][0].update(width=40000, height=40000)
        content["annotations"][0].update(fields)
        dump(folder / "data.json", content)

    return write


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (huge_file, "the limit is 8 GB"),
        (huge_image, "exceeds limit of 178956970 pixels"),
        (huge_object(segmentation=[[0, 0, 39999, 39999] * 50000]), "over 10,000,000 pixels long"),
        (huge_object(strokes=[{"points": [1, 1] * 1000001}]), "the limit is 1,000,000"),
    ],
)
def test_what_is_past_a_limit_is_refused_in_little_time_and_memory(tmp_path, write, cause):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (800 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    write(tmp_path)
    command = [sys.executable, "-m", "haista_d2", "check", tmp_path / "data.json", "--images", tmp_path]
    done = subprocess.run(
        command, preexec_fn=cap, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 1 and cause in done.stdout + done.stderr and "Traceback" not in done.stderr
