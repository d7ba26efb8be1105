"""Python names that the released manual shows, or that released runs store in config.yaml, must go on importing."""

from importlib import import_module

import pytest

IN_THE_MANUAL = {
    "haista_d2": ["HaistaError", "Predictor", "get_config"],
    "haista_d2.data": ["PSOBMapper", "register_psob_instances"],
    "haista_d2.evaluation": ["build_evaluator"],
    "haista_d2.formats": ["read_image", "read_psob", "write_psob"],
    "haista_d2.modeling": [
        "HaistaRCNN",
        "HaistaStem",
        "MaskRCNN",
        "build_haista_resnet_fpn_backbone",
        "load_pretrained",
    ],
    "haista_d2.strokes": [],
}
IN_SYNTHGENS_RUNS = {
    "synthgen.compose.loader": ["SceneMapper", "scene_classes", "scene_share", "write_scenes"],
    "synthgen.compose.recipe": ["Recipe"],
    "synthgen.outline.centre": ["CentreRegressor"],
    "synthgen.outline.evaluators": ["CentreEvaluator", "OutlineEvaluator"],
    "synthgen.outline.files": ["write_rough_files"],
    "synthgen.outline.mapper": ["OutlineMapper"],
    "synthgen.outline.regressor": ["OutlineRegressor"],
    "synthgen.quickstart": ["generate_shapes"],
}
NAMES = IN_THE_MANUAL | IN_SYNTHGENS_RUNS


@pytest.mark.parametrize("path", NAMES)
def test_a_released_module_has_its_names(path):
    module = import_module(path)
    assert [name for name in NAMES[path] if not callable(getattr(module, name, None))] == []
