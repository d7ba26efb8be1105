import json

import pytest

from haista_d2.cli import main
from haista_d2.formats import read_psob
from haista_d2.formats.provenance import is_circular

SQUARE = [[10, 10, 50, 10, 50, 50, 10, 50]]


@pytest.mark.parametrize("source", ["human", "simulated", None])
@pytest.mark.parametrize(
    ("mask_source", "circular"),
    [("model", True), ("MODEL", True), ("edited", True), ("imported", False), (None, False)],
)
def test_a_mask_that_a_model_made_from_the_strokes_is_circular(source, mask_source, circular):
    annotation = {"segmentation": SQUARE, "mask_source": mask_source}
    assert not is_circular(annotation)
    assert is_circular(annotation | {"strokes": [{"points": [10, 10], "source": source}]}) == circular


def test_strokes_traced_from_a_models_mask_are_not_circular_until_the_mask_is_replaced(tmp_path):
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 64}],
        "categories": [{"id": 1, "name": "box"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": SQUARE, "mask_source": "model"}],
    }
    (tmp_path / "in.json").write_text(json.dumps(content))
    assert main(["simulate", str(tmp_path / "in.json"), "-o", str(tmp_path / "out.json")]) == 0
    [traced] = read_psob(tmp_path / "out.json").annotations
    assert traced["strokes"] and not is_circular(traced)
    assert is_circular(traced | {"segmentation": [[11, 10, 50, 10, 50, 50, 10, 50]]})
