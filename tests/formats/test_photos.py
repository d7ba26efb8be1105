import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from haista_d2 import HaistaError
from haista_d2.formats import photo_digest, read_image
from haista_d2.formats.photos import copy_photo

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def exif(orientation=1):
    tags = Image.Exif()
    tags.update({0x013B: "SECRET owner", 0x0112: orientation})
    tags.get_ifd(0x8825).update({1: "N", 2: (60.0, 10.0, 5.0), 27: b"SECRET position"})
    tags.get_ifd(0x8769)[0x927C] = b"SECRET maker note"
    return tags


def segment(code, body):
    return bytes([0xFF, code]) + (len(body) + 2).to_bytes(2) + body


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"keep_rgb": True}])
def test_a_jpeg_keeps_its_pixels_and_colours_and_nothing_else(tmp_path, options):
    details = {"exif": exif(), "xmp": b"<x>SECRET</x>", "comment": b"SECRET", "icc_profile": PROFILE}
    PHOTO.save(buffer := io.BytesIO(), "JPEG", **details | options)
    whole = buffer.getvalue()
    iptc, preview = segment(0xED, b"Photoshop 3.0\0SECRET\xff\xd9"), segment(0xE0, b"JFXX\0SECRET")
    (tmp_path / "a.jpg").write_bytes(whole[:2] + iptc + preview + whole[2:-2] + iptc + whole[-2:] + whole + b"SECRET")
    copy_photo(tmp_path / "a.jpg", tmp_path / "b.jpg")
    copied = (tmp_path / "b.jpg").read_bytes()
    assert b"SECRET" not in copied and len(copied) < len(whole)
    with Image.open(tmp_path / "b.jpg") as image:
        assert not image.getexif() and image.info["icc_profile"] == PROFILE
        assert np.array_equal(image, Image.open(buffer))


def test_a_phones_jpeg_with_a_second_image_stays_a_jpeg(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[PHOTO.rotate(180)], exif=exif())
    copy_photo(tmp_path / "a.jpg", tmp_path / "b.jpg")
    with Image.open(tmp_path / "b.jpg") as image:
        assert image.format == "JPEG" and np.array_equal(image, read_image(tmp_path / "a.jpg"))
    assert (tmp_path / "b.jpg").read_bytes().count(b"\xff\xd8") == 1


@pytest.mark.parametrize(("name", "orientation"), [("a.png", 1), ("a.png", 6), ("a.jpg", 3), ("a.webp", 1)])
def test_a_png_and_what_becomes_one(tmp_path, name, orientation):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "SECRET")
    text.add_text("Place", "SECRET", zip=True)
    text.add_itxt("XML:com.adobe.xmp", "SECRET")
    PHOTO.save(tmp_path / name, exif=exif(orientation), pnginfo=text)
    copy_photo(tmp_path / name, tmp_path / "b.png")
    with Image.open(tmp_path / "b.png") as image:
        assert np.array_equal(image, read_image(tmp_path / name)) and not image.text and not image.getexif()
    assert b"SECRET" not in (tmp_path / "b.png").read_bytes()


def test_a_jpeg_gets_its_end_marker_and_half_of_one_is_refused(tmp_path):
    PHOTO.save(buffer := io.BytesIO(), "JPEG")
    (tmp_path / "a.jpg").write_bytes(buffer.getvalue()[:-2])
    copy_photo(tmp_path / "a.jpg", tmp_path / "b.jpg")
    assert (tmp_path / "b.jpg").read_bytes() == buffer.getvalue()
    (tmp_path / "a.jpg").write_bytes(buffer.getvalue()[:2000])
    with pytest.raises(HaistaError, match=r"a\.jpg: cannot read"):
        copy_photo(tmp_path / "a.jpg", tmp_path / "c.jpg")


def test_the_digest_is_that_of_the_file(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert photo_digest(tmp_path / "a") == photo_digest(b"abc") == hashlib.sha256(b"abc").hexdigest()
