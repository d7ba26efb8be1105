train = dict(
    output_dir="output/run",
    # Replace a run that is already in output_dir.
    overwrite=False,
    # bundled (the zoom model), timm/NAME, a model zoo URL, a file or a run folder. Empty starts from scratch.
    init_checkpoint="",
    # What a file from elsewhere was trained on: torchvision, msra or fair_resnext.
    init_convention="",
    # The run's length: the first of these that is set.
    max_iter=None,
    epochs=26,
    default_iter=6000,
    # A LazyCall that is given the training `records`, and returns values by their dotted keys, such as
    # {"train.max_iter": 300}. They fill in the keys that are None.
    derive=None,
    # Images a step over all ranks, in place of the recipe's dataloader.train.total_batch_size. The learning rate, the
    # warm-up and the number of steps follow.
    batch_size=None,
    # The most images that a rank takes at once; gradients accumulate. By default the recipe's batch size.
    pass_size=None,
    # Fixes the initial weights, the order of the data, the augmentation and the strokes.
    seed=0,
    # auto, cpu or cuda.
    device="auto",
    # Mixed precision, on GPUs and on CPUs that have bfloat16.
    amp=dict(enabled=True),
    # Faster equals of an R-CNN's stock layers, for each kind of device. They were measured on CPUs alone.
    accelerated=dict(cpu=["FoldedConv", "GatherPooler", "SparseRPNHead", "OwnClassMaskHead"], cuda=[]),
    # The largest norm of all gradients together, or None.
    clip_gradients=None,
    # Arguments of DistributedDataParallel.
    ddp=dict(broadcast_buffers=False, find_unused_parameters=False),
    # Periods are in steps. The last step is always saved and evaluated; an eval_period of 0 evaluates only there.
    checkpointer=dict(period=5000, max_to_keep=2),
    eval_period=0,
    log_period=20,
)
