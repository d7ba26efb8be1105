"""Makes a Mask R-CNN's or HAISTA's config train on scenes that are composed on the fly."""

from dataclasses import MISSING, fields

from detectron2.config import LazyCall as L

from synthgen.compose.loader import SceneMapper, scene_classes, scene_share, write_scenes
from synthgen.compose.recipe import Recipe


def use_scenes(data, dataloader):
    defaults = {field.name: field.default for field in fields(Recipe) if field.default is not MISSING}
    defaults["split"] = "content"
    data.update(
        pool_dir="",
        scenes_dir="",
        # Its settings are explained in synthgen/compose/recipe.py.
        recipe=L(Recipe)(pool_dir="${data.pool_dir}", scenes_dir="${data.scenes_dir}", **defaults),
        # With real photos in data.train_json, the share of the samples that are scenes.
        scene_share=0.5,
        # Without real photos, this many images are written, and the held-back ones validate.
        generate=L(write_scenes)(recipe="${data.recipe}", count=2000),
        more_classes=L(scene_classes)(recipe="${data.recipe}"),
    )
    dataloader.train.mapper.update(
        _target_=SceneMapper,
        recipe="${data.recipe}",
        dataset_name="${..dataset.names}",
        share=L(scene_share)(real_json="${data.train_json}", mixed="${data.scene_share}"),
        side="${data.train_size}",
        magnify=data.test_size / data.train_size,
    )
