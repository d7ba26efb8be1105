import json
import unicodedata

import pytest

from haista_d2 import HaistaError
from haista_d2.formats import get_strokes, read_psob, write_psob
from haista_d2.formats.classes import match_classes
from haista_d2.formats.packed import read_packed, unpack
from haista_d2.formats.traits import measure
from helpers import dump, small_file

SQUARE = [10, 10, 30, 10, 30, 20, 10, 20]
RLE = {"size": [60, 80], "counts": [70, 20, 4710]}


def changed(tmp_path, **fields):
    content = small_file(1)
    content["annotations"][0].update(fields)
    return dump(tmp_path / "a.json", content)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"segmentation": SQUARE}, {"segmentation": [SQUARE]}),
        ({"segmentation": [list(map(str, SQUARE))]}, {"segmentation": [SQUARE]}),
        ({"segmentation": [[[10, 10], [30, 10], [30, 20], [10, 20]]]}, {"segmentation": [SQUARE]}),
        ({"segmentation": {"size": ["60", 80.0], "counts": ["70", 20.0, 4710]}}, {"segmentation": RLE}),
        ({"bbox": ["1", "2.5", "3", "4"], "area": "12.5"}, {"bbox": [1, 2.5, 3, 4], "area": 12.5}),
        ({"segmentation": [SQUARE], "bbox": "n/a", "area": "n/a"}, {"bbox": [10, 10, 20, 10], "area": 200}),
        ({"segmentation": [], "bbox": [1, 2, 3, 4], "area": None}, {"segmentation": [], "area": 12}),
        ({"iscrowd": "false"}, {"iscrowd": 0}),
        ({"iscrowd": "True"}, {"iscrowd": 1}),
        ({"iscrowd": "n/a"}, {"iscrowd": 0}),
        ({"iscrowd": 1, "segmentation": RLE}, {"iscrowd": 1}),
        ({"iscrowd": 1, "segmentation": RLE, "attributes": {"occluded": False}}, {"iscrowd": 0}),
        ({"interaction_time": "7.5", "score": "0.5"}, {"interaction_time": 7.5, "score": 0.5}),
        ({"interaction_time": "n/a", "score": "high"}, {"interaction_time": None, "score": None}),
        ({"mask_source": "\uff4dodel."}, {"mask_source": "model"}),
        ({"mask_source": "Model "}, {"mask_source": "model"}),
        (
            {"strokes": [{"points": ["1", "2"], "source": "HUMAN", "duration": "0.4", "kind": "Inside"}]},
            {"strokes": [{"points": [1, 2], "source": "human", "duration": 0.4, "kind": "inside"}]},
        ),
        ({"strokes": [{"points": [[1, 2]], "source": "robot", "duration": -1}]}, {"strokes": [{"points": [1, 2]}]}),
    ],
)
def test_a_mistyped_field_never_costs_the_object(tmp_path, given, read):
    entry = read_psob(changed(tmp_path, **given)).annotations[0]
    assert {key: entry.get(key) for key in read} == read
    if packed := read_packed(tmp_path / "a.json").annotations[0]["packed"]:
        assert unpack(packed) == {key: entry.get(key, []) for key in unpack(packed)}


def test_what_is_left_out_is_named(tmp_path):
    file = read_psob(changed(tmp_path, interaction_time="n/a"))
    assert file.warnings == {"annotations with an unreadable interaction_time, which is left out": [1]}


def test_a_syntax_error_names_its_line_and_an_encoding_its_cause(tmp_path):
    (tmp_path / "a.json").write_text('{"images": [\n{"id": 1}\n{"id": 2}]}')
    with pytest.raises(HaistaError, match=r"a\.json: not valid JSON at line 3, column 1") as caught:
        read_packed(tmp_path / "a.json")
    assert "UTF" not in str(caught.value)
    (tmp_path / "a.json").write_bytes('{"images": [],\n"note": "门"}'.encode("gbk"))
    with pytest.raises(HaistaError, match=r"a\.json: is not UTF-8 \(line 2\)"):
        read_packed(tmp_path / "a.json")


@pytest.mark.parametrize("read", [read_psob, read_packed])
@pytest.mark.parametrize("spelling", [unicodedata.normalize("NFD", "café cup"), "café\u00a0cup", " café  cup\u200b"])
def test_classes_that_look_the_same_are_one(tmp_path, read, spelling):
    content = small_file(1)
    content["categories"] = [{"id": 3, "name": "café cup"}, {"id": 17, "name": spelling}]
    file = read(dump(tmp_path / "a.json", content))
    assert list(file.categories) == [3] and [entry["category_id"] for entry in file.annotations] == [3, 3]
    assert match_classes(file, [{"id": 1, "name": "dog"}, {"id": 2, "name": spelling}]) == {3: 1}


def test_strokes_of_other_kinds_make_version_2_and_the_paper_does_not_see_them(tmp_path):
    edge = [{"points": [5, 6, 15, 6]}, {"points": [5, 9], "kind": "edge"}]
    others = [{"points": [9, 9, 20, 9], "kind": "inside"}, {"points": [5, 6, 34, 31], "kind": "box"}]
    for strokes, version in ((edge, 1), (others, 2), (others + edge, 2), (edge, 1)):
        file = read_psob(changed(tmp_path, strokes=strokes))
        write_psob(tmp_path / "b.json", file.content | {"info": {"psob_version": 2}})
        assert json.loads((tmp_path / "b.json").read_text())["info"] == {"psob_version": version}
        has_edge = strokes is not others
        assert file.has_strokes == read_packed(tmp_path / "b.json").has_strokes == has_edge
        (traits,) = measure(file, file.annotations[:1])
        assert (traits.strokes, traits.stroke_length) == ((2, 10) if has_edge else (0, 0))

    entry = unpack(read_packed(changed(tmp_path, strokes=others + edge)).annotations[0]["packed"])
    assert [stroke.tolist() for stroke in get_strokes(entry)] == [[[5, 6], [15, 6]], [[5, 9]]]
    assert [stroke.tolist() for stroke in get_strokes(entry, "box")] == [[[5, 6], [34, 31]]]
    assert get_strokes(entry, "outside") == []
