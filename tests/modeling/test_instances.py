import numpy as np
from detectron2.utils.visualizer import Visualizer

from haista_d2.modeling import to_instances
from haista_d2.structures import Patch, Result


def test_results_become_instances_that_the_visualizer_draws():
    square = Patch(np.ones((20, 30), bool), 50, 40)
    results = [Result(square, (90, 120), 0.75, "dog"), Result(Patch.empty(), (90, 120), 0.0)]
    instances = to_instances(results, [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}])
    assert (instances.pred_classes.tolist(), instances.scores.tolist()) == ([1, 0], [0.75, 0])
    assert instances.pred_boxes.tensor[0].tolist() == [50, 40, 80, 60]
    assert np.array_equal(instances.pred_masks[0], results[0].mask)
    drawn = Visualizer(np.zeros((90, 120, 3), np.uint8)).draw_instance_predictions(to_instances(results[0])).get_image()
    assert drawn[56, 75].any() and not drawn[80, 10].any()
    assert to_instances([], size=(90, 120)).pred_masks.shape == (0, 90, 120)
