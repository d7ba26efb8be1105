import detectron2.data.transforms as T
from detectron2.config import LazyCall as L
from detectron2.data import build_detection_test_loader, get_detection_dataset_dicts
from omegaconf import OmegaConf

from haista_d2.data import PSOBMapper, build_train_loader
from haista_d2.evaluation import build_evaluator

data = dict(
    # COCO, LVIS or PSOB files, and the folders of their images.
    train_json="",
    train_images="",
    val_json="",
    val_images="",
    # Make every object one class.
    class_agnostic=False,
    # Names of classes that the training file need not list.
    more_classes=None,
    # Writes a data set into the run's folder, when no training file is named.
    generate=None,
    # The side of the square training crops.
    train_size=1024,
    # Validation images get this shorter edge, unless the longer one would pass test_max_size.
    test_size=800,
    test_max_size=1333,
    # The attention map: the strokes' width in input pixels, and what lies off them (constant, zeros or random).
    stroke_width=3,
    background="constant",
)

_map = dict(stroke_width="${data.stroke_width}", background="${data.background}", image_format="${model.input_format}")

# haista_train and haista_val are the files above; names from DatasetCatalog work too.
# The consistency check is off because its class histogram fails on current NumPy in Detectron2 0.6.
dataloader = OmegaConf.create()
dataloader.train = L(build_train_loader)(
    dataset=L(get_detection_dataset_dicts)(names="haista_train", filter_empty=True, check_consistency=False),
    mapper=L(PSOBMapper)(
        is_train=True,
        # Large-scale jitter (section 3.5).
        augmentations=[
            L(T.RandomFlip)(horizontal=True),
            L(T.ResizeScale)(
                min_scale=0.1, max_scale=2.0, target_height="${data.train_size}", target_width="${data.train_size}"
            ),
            L(T.FixedSizeCrop)(crop_size=["${data.train_size}", "${data.train_size}"]),
        ],
        use_strokes=True,
        # How objects without strokes get them: a preset of the simulator, or None to train on stored strokes alone.
        style="train",
        # The probability that all of an image's objects are sketched.
        sketch_all=0.5,
        # Keep masks as crops while they are on the CPU. False gives Detectron2's own BitMasks.
        patch_masks=True,
        **_map,
    ),
    # The probability that another image's objects are pasted onto a sample.
    copy_paste=0.0,
    # Images that show a class which is in less than this share of them are repeated. LVIS takes 0.001.
    repeat_threshold=None,
    total_batch_size=2,
    num_workers=2,
    seed="${train.seed}",
)
dataloader.test = L(build_detection_test_loader)(
    dataset=L(get_detection_dataset_dicts)(names="haista_val", filter_empty=False, check_consistency=False),
    mapper=L(PSOBMapper)(
        is_train=False,
        augmentations=[
            L(T.ResizeShortestEdge)(short_edge_length="${data.test_size}", max_size="${data.test_max_size}")
        ],
        use_strokes="${...train.mapper.use_strokes}",
        # Used only if the file has no strokes at all.
        style="test",
        # A control: leave the strokes off the map.
        blank=False,
        **_map,
    ),
    num_workers="${..train.num_workers}",
)
dataloader.evaluator = L(build_evaluator)(
    dataset_name="${..test.dataset.names}",
    output_dir="${train.output_dir}/inference",
    # A control: keep only the detection that fits each sketch best.
    pick_by_strokes=False,
    # A zoom model's run, or bundled: it redraws each detection from the strokes that lie on it.
    redraw="",
    # How many images to draw with their strokes and masks.
    pictures=12,
)
