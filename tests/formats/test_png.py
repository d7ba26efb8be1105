import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from haista_d2 import HaistaError
from haista_d2.cli import main
from haista_d2.formats import masks, read_dataset, write_dataset
from helpers import box_object, save, small_file

# Two cats apart, a dog that touches one, and VOC's void along the top.
CLASSES = np.zeros((60, 80), np.uint8)
CLASSES[10:20, 10:20], CLASSES[30:40, 10:30], CLASSES[30:40, 30:60], CLASSES[0] = 1, 1, 2, 255
INSTANCES = np.where(np.arange(60)[:, None] < 25, CLASSES, np.where(CLASSES, CLASSES + 1, 0)).astype(np.uint8)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)[CLASSES % 255]
PETS = [("cat", 100), ("cat", 200), ("dog", 300)]
PHOTO = np.zeros((60, 80, 3), np.uint8)


def soft(mask):
    """Anti-aliased, as in DUTS."""
    return gaussian_filter(mask * 255.0, 0.6).round().astype(np.uint8)


def write(folder, files):
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(value) if isinstance(value, str) else Image.fromarray(value).save(folder / name)
    return folder


def found(folder, files, **options):
    dataset = read_dataset(write(folder, files), **options)
    assert not dataset.errors and len(dataset.photos) == 1
    return sorted((dataset.categories[entry["category_id"]]["name"], entry["area"]) for entry in dataset.annotations)


@pytest.mark.parametrize(
    ("files", "objects"),
    [
        ({"masks/a.png": CLASSES, "classes.txt": "background\ncat\ndog"}, PETS),
        ({"masks/a_mask.png": CLASSES, "classes.txt": "cat\r\ndog\r\n"}, PETS),
        ({"masks/a.png": (CLASSES == 1) * np.uint8(255)}, [("object", 100), ("object", 200)]),
        ({"masks/a.png": CLASSES == 2, "classes.txt": "dog"}, [("dog", 300)]),
        ({"instances/a.png": INSTANCES}, [("object", 100), ("object", 200), ("object", 300)]),
        ({"instances/a.png": INSTANCES, "masks/a.png": CLASSES, "class_names.txt": "_background_\ncat\ndog"}, PETS),
        (
            {
                "SegmentationClass/a.png": COLOURS,
                "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:128,0,0::\ndog:0,128,0::",
            },
            PETS,
        ),
        ({"masks/a.png": CLASSES, "classes.txt": "unlabeled\ncat\ndog"}, PETS),
        ({"masks/a.png": CLASSES, "classes.txt": "0: background\n1: cat\n2: dog"}, PETS),
        ({"masks/a.png": (CLASSES % 255 + 2) % 3, "classes.txt": "cat\ndog\nbackground"}, PETS),
        ({"masks/a.png": COLOURS, "labelmap.txt": "dog:0,128,0::\nbackground:0,0,0::\ncat:128,0,0::"}, PETS),
        (
            {"masks/a.png": np.dstack([CLASSES == 2] * 3) * np.uint8(255), "labelmap.txt": "a:9,0,0\ndog:255,255,255"},
            [("dog", 300)],
        ),
        (
            {"images/a_mask.png": CLASSES, "images/_classes.csv": "Pixel Value, Class\n0, background\n1, cat\n2, dog"},
            PETS,
        ),
        ({"masks/a.png": soft(CLASSES == 2)}, [("object", 300)]),
        ({"masks/a.png": np.dstack([soft(CLASSES == 2)] * 3), "classes.txt": "dog"}, [("dog", 300)]),
        ({"masks/a/a_1.png": CLASSES == 2, f"masks/a/{'e3' * 32}.png": CLASSES == 1}, [("object", 300)] * 2),
        ({f"masks/a/{name}.png": n == INSTANCES for n, name in enumerate(["cat_1", "cat_2", "dog"], 1)}, PETS),
    ],
)
def test_masks_as_other_tools_lay_them_out(tmp_path, files, objects):
    assert found(tmp_path, files | {"images/a.jpg": PHOTO}) == objects


def test_a_map_that_does_not_say_what_it_is(tmp_path):
    files = {"images/a.jpg": PHOTO, "masks/a.png": CLASSES % 255}
    with pytest.raises(HaistaError, match=r"classes or objects.*--from png-classes"):
        found(tmp_path, files)
    assert found(tmp_path, files, format="png-classes") == [("1", 100), ("1", 200), ("2", 300)]
    assert found(tmp_path, files, format="png-instances") == [("object", 300)] * 2
    assert found(tmp_path / "masks", {}, format="png-instances", images=tmp_path / "images") == [("object", 300)] * 2


def test_maps_have_a_palette_and_the_smaller_object_on_top(tmp_path):
    content = small_file(1) | {"annotations": [box_object(1, 1, 3, 5, 5, 9, 9), box_object(2, 1, 17, 0, 0, 40, 40)]}
    dataset = read_dataset(save(tmp_path / "data", content))
    assert "covers in the map: 1" in str(write_dataset(dataset, dataset.photos, tmp_path / "out", "png-instances"))
    assert (tmp_path / "out/classes.txt").read_text() == "background\ncat\ndog\n"
    for name in ("masks", "instances"):
        with Image.open(tmp_path / "out" / name / "1.png") as image:
            assert image.mode == "P" and np.bincount(np.ravel(image)).tolist() == [3200, 16, 1584]
            assert len(image.convert("RGB").getcolors()) == 3


def test_more_objects_than_a_palette_has_colours(tmp_path):
    squares = [box_object(n, 1, 3, n % 20 * 4, n // 20 * 4, n % 20 * 4 + 2, n // 20 * 4 + 2) for n in range(300)]
    dataset = read_dataset(save(tmp_path / "data", small_file(1) | {"annotations": squares}))
    write_dataset(dataset, dataset.photos, tmp_path / "out", "png-instances")
    (tmp_path / "out/haista-extras.jsonl").unlink()
    assert found(tmp_path / "out", {}) == [("cat", 4)] * 300


def test_unlisted_classes_keep_their_values_and_255_is_unlabelled(tmp_path):
    values = np.choose(CLASSES % 255, [0, 7, 3]).astype(np.uint8) | (CLASSES // 255 * 255)
    dataset = read_dataset(write(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": values}), format="png-classes")
    assert [(entry["category_id"], entry["area"]) for entry in dataset.annotations] == [(3, 300), (7, 100), (7, 200)]


def test_many_flat_greys_are_no_soft_edge(tmp_path):
    greys = np.zeros((60, 80), np.uint8)
    greys[:4, :20] = np.repeat([51, 102, 153, 204, 255], 4)
    assert found(tmp_path, {"images/a.jpg": PHOTO, "instances/a.png": greys}) == [("object", 16)] * 5


def test_a_palette_that_starts_with_white_does_not_invert_the_mask(tmp_path):
    write(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": CLASSES})
    image = Image.fromarray((CLASSES != 2).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "masks/a.png")
    assert found(tmp_path, {}) == [("object", 300)]


def test_a_black_and_white_map_among_several_classes_is_not_taken_for_empty(tmp_path):
    write(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": CLASSES == 2, "classes.txt": "cat\ndog"})
    with pytest.raises(HaistaError, match="is black and white, and several classes"):
        read_dataset(tmp_path)


def test_photos_are_no_maps_and_those_without_a_map_are_named(tmp_path):
    write(tmp_path, {"TR-Image/a.png": COLOURS, "TR-Image/b.png": COLOURS, "TR-Mask/a.png": CLASSES == 2})
    assert found(tmp_path, {}, images=tmp_path / "TR-Image") == [("object", 300)]
    assert list(read_dataset(tmp_path, tmp_path / "TR-Image").warnings.values()) == [["b.png"]]


def test_a_map_of_a_turned_photos_stored_pixels_can_be_turned(tmp_path):
    write(tmp_path / "set", {"images/a.jpg": PHOTO, "masks/a.png": CLASSES == 2})
    (exif := Image.Exif())[274] = 6
    Image.fromarray(PHOTO).save(tmp_path / "set/images/a.jpg", exif=exif)
    line = ["convert", str(tmp_path / "set"), "-o", str(tmp_path / "out"), "--format", "psob"]
    assert main(line) == 1 and main([*line, "--coordinates", "stored"]) == 0
    (entry,) = read_dataset(tmp_path / "out").annotations
    assert np.array_equal(masks.decode(entry["segmentation"], (80, 60)), np.rot90(CLASSES == 2, -1))


def test_vocs_boxes_beside_its_masks_are_not_dropped_in_silence(tmp_path):
    files = {"JPEGImages/a.jpg": PHOTO, "SegmentationClass/a.png": CLASSES, "classes.txt": "cat\ndog"}
    assert found(tmp_path, files | {"Annotations/a.xml": "<annotation></annotation>"}) == PETS
    with pytest.raises(HaistaError, match=r"both boxes and PNG masks.*--from voc"):
        found(tmp_path, {"Annotations/a.xml": "<annotation><object><bndbox/></object></annotation>"})


@pytest.mark.parametrize(
    ("photos", "maps"), [("DUTS-TR-Image", "DUTS-TR-Mask"), ("JPEGImages/480p/bear", "Annotations/480p/bear")]
)
def test_duts_and_davis_need_no_options(tmp_path, photos, maps):
    assert found(tmp_path, {f"{photos}/a.jpg": PHOTO, f"{maps}/a.png": soft(CLASSES == 2)}) == [("object", 300)]


def test_a_list_that_may_count_from_0_or_from_1(tmp_path):
    files = {"images/a.jpg": PHOTO, "masks/a.png": CLASSES}
    with pytest.raises(HaistaError, match="road, may be the value 0 or 1"):
        found(tmp_path, files | {"classes.txt": "road\ncat\ndog"})
    assert found(tmp_path, {"classes.txt": "0: road\n1: cat\n2: dog"}) == [*PETS, ("road", 4120)]
