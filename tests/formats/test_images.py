import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from haista_d2 import HaistaError
from haista_d2.formats import read_image
from haista_d2.formats.images import read_header, require_size

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
# What each EXIF orientation asks a viewer to do.
DISPLAYED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS, -1),
    7: PIXELS[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PIXELS),
}


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", DISPLAYED)
def test_images_are_read_as_displayed(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PIXELS).save(path, exif=exif, lossless=True)
    assert np.array_equal(read_image(path), DISPLAYED[orientation])
    assert read_header(path) == (DISPLAYED[orientation].shape[:2], orientation > 1)


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("CMYK", "tiff"), ("P", "png"), ("RGB", "BMP")])
def test_colour_modes(tmp_path, mode, suffix):
    image = Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), PIXELS)


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_at_8_and_16_bits(tmp_path, scale, suffix):
    Image.fromarray(PIXELS[..., 0] * scale).save(tmp_path / f"a.{suffix}")
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), PIXELS[..., [0, 0, 0]])


def test_transparent_pixels_are_white(tmp_path):
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == 255).all()


def test_heic(request):
    # 64×32 as stored, red on the left and blue on the right, with EXIF orientation 6.
    path = request.path.with_name("turned.heic")
    pixels = read_image(path).astype(int)
    assert pixels.shape[:2] == read_header(path)[0] == (64, 32)
    assert np.abs(pixels[[8, 56], 16] - [[255, 0, 0], [0, 0, 255]]).max() < 10


def test_a_broken_image_is_named(tmp_path):
    Image.fromarray(PIXELS.repeat(30, 0)).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:900])
    with pytest.raises(HaistaError, match=r"a\.jpg: cannot read"):
        read_image(tmp_path / "a.jpg")


def test_swapped_sides_point_to_exif():
    with pytest.raises(HaistaError, match=r"a\.jpg: is 6×8 but annotated as 8×6; .*EXIF"):
        require_size("a.jpg", (8, 6), (6, 8))


def test_a_png_whose_text_unpacks_past_pillows_limit_is_named(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("note", "a" * 2_000_000, zip=True)
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png", pnginfo=text)
    with pytest.raises(HaistaError, match=r"a\.png: cannot read"):
        read_image(tmp_path / "a.png")
