from PIL import Image

from haista_d2.formats import read_dataset

XML = """<?xml version="1.0"?>
<annotation verified="yes"><filename>copied.jpg</filename><size><width>{}</width><height>60</height></size>
<object><name> tête </name><difficult>1</difficult>
  <part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
  <bndbox><xmin>10</xmin><ymin>5.5</ymin><xmax> 30 </xmax><ymax>25</ymax></bndbox></object>
<object><name>no box</name></object>
</annotation>"""


def test_boxes_go_to_the_photo_with_the_files_stem(tmp_path):
    for name in ("Annotations", "JPEGImages"):
        (tmp_path / name).mkdir()
    for name in ("a", "b", "copied"):
        Image.new("RGB", (80, 60)).save(tmp_path / f"JPEGImages/{name}.jpg")
    (tmp_path / "Annotations/a.xml").write_text(XML.format(80), "utf-8")
    (tmp_path / "Annotations/b.XML").write_text(XML.format(0), "utf-16")
    (tmp_path / "Annotations/c.xml").write_text("<annotation>\n<object></annotation>")
    for path in (tmp_path, tmp_path / "Annotations"):
        dataset = read_dataset(path)
        assert [photo.name for photo in dataset.photos.values()] == ["a.jpg", "b.jpg"] and dataset.size(2) == (60, 80)
        assert [(entry["bbox"], entry["segmentation"], entry["difficult"]) for entry in dataset.annotations] == [
            ([10, 5.5, 20, 19.5], [], 1)
        ] * 2
        assert dataset.categories == {1: {"id": 1, "name": "tête"}}
        assert "a.xml: object 2 lacks" in dataset.errors[0] and "c.xml: not valid XML" in dataset.errors[2]
        assert "line 2" in dataset.errors[2]


def test_the_image_sets_give_the_split(tmp_path):
    for name in ("Annotations", "ImageSets/Main"):
        (tmp_path / name).mkdir(parents=True)
    for name in "ab":
        (tmp_path / f"Annotations/{name}.xml").write_text(XML.format(80), "utf-8")
    for name, text in {"train": "b", "val": "a\r\nb", "trainval": "a\nb", "cat_train": "a 1"}.items():
        (tmp_path / f"ImageSets/Main/{name}.txt").write_text(text)
    assert read_dataset(tmp_path).splits == {1: "val", 2: "train"}
