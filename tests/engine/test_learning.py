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
    "model.backbone.out_channels=32",
    "model.proposal_generator.post_nms_topk=[40,30]",
    "model.roi_heads.batch_size_per_image=16",
    "model.roi_heads.box_head.conv_dims=[32]",
    "model.roi_heads.mask_head.conv_dims=[32,32,32]",
    "optimizer.lr=4e-3",
    "train.max_iter=150",
]


def keep_two_levels(model):
    """The ResNet's later stages would take most of the time, and objects this small do not need them."""
    levels, heads = ["p2", "p3"], model.roi_heads
    model.backbone.bottom_up.out_features, model.backbone.top_block = ["res2", "res3"], None
    model.proposal_generator.in_features = heads.box_in_features = heads.mask_in_features = levels
    model.proposal_generator.anchor_generator.update(strides=[4, 8], sizes=[[12], [24]])
    heads.box_pooler.scales = heads.mask_pooler.scales = [1 / 4, 1 / 8]


def test_haista_learns_and_needs_its_strokes(tmp_path):
    cfg = get_config("quickstart", [*SMALL, f"train.output_dir={tmp_path}"])
    keep_two_levels(cfg.model)
    trained = train(cfg)["segm"]["AP"]
    cfg.dataloader.test.mapper.blank = True
    blank = evaluate(cfg)["segm"]["AP"]
    assert trained > 25 and blank < trained / 4
