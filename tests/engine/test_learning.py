from haista_d2 import evaluate, get_config, train

SMALL = [
    "data.generate.count=180",
    "data.generate.size=64",
    "data.generate.val=0.15",
    "data.class_agnostic=True",
    "data.train_size=64",
    "data.test_size=64",
    "data.test_max_size=64",
    "dataloader.evaluator.pictures=0",
    "model.proposal_generator.post_nms_topk=[40,30]",
    "model.roi_heads.batch_size_per_image=16",
    "train.max_iter=100",
]


def test_haista_learns_and_needs_its_strokes(tmp_path):
    cfg = get_config("quickstart", [*SMALL, f"train.output_dir={tmp_path}"])
    trained = train(cfg)["segm"]["AP"]
    cfg.dataloader.test.mapper.blank = True
    blank = evaluate(cfg)["segm"]["AP"]
    print(trained, blank)
    assert trained > 20 and blank < trained / 3
