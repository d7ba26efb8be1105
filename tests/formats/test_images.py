import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from haista_d2 import HaistaError
from haista_d2.formats import read_image
from haista_d2.formats.images import is_plain, read_header, require_size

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


RAMP = np.arange(256 * 3).reshape(16, 16, 3) * 7 % 256


@pytest.mark.parametrize("channels", [0, slice(3)], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("suffix", "values"),
    [
        ("png", (RAMP * 16).astype(np.uint16)),
        ("png", (RAMP * 257).astype(np.uint16)),
        ("png", (RAMP * 3 + 30000).astype(np.uint16)),
        ("tif", (RAMP * 4).astype(np.uint16)),
        ("tif", (RAMP * 1000 - 9999).astype(np.int32)),
        ("tif", (RAMP / 255).astype(np.float32)),
        ("tif", RAMP / 10 - 3),
    ],
)
def test_deep_images_are_shown_over_the_range_that_they_use(tmp_path, suffix, values, channels):
    path, given = tmp_path / f"a.{suffix}", values[..., channels]
    if suffix == "tif":
        tifffile.imwrite(path, given, photometric="rgb" if channels else "minisblack")
    else:
        cv2.imwrite(path, given[..., ::-1] if channels else given)
    assert np.array_equal(read_image(path), RAMP if channels else RAMP[..., [0, 0, 0]])
    assert read_header(path) == ((16, 16), False) and not is_plain(path)


@pytest.mark.parametrize("orientation", [3, 6])
def test_deep_colours_are_turned_once(tmp_path, orientation):
    exif, deep = Image.Exif(), PIXELS * np.uint16(257)
    exif[0x0112] = orientation
    tifffile.imwrite(tmp_path / "a.tif", deep, photometric="rgb", extratags=[(0x0112, "H", 1, orientation)])
    png, chunk = cv2.imencode(".png", deep[..., ::-1])[1].tobytes(), b"eXIf" + exif.tobytes()[6:]
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
    for name in ("a.tif", "a.png"):
        assert np.array_equal(read_image(tmp_path / name), DISPLAYED[orientation])


def test_values_that_are_no_numbers_are_black(tmp_path):
    Image.fromarray(np.array([[np.nan, np.inf, 2, 4, 3]], np.float32)).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 0, 0, 255, 128]


def test_avif_is_read_as_displayed(tmp_path):
    exif, pixels = Image.Exif(), PIXELS.repeat(8, 0).repeat(8, 1)
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.avif", exif=exif, quality=100, subsampling="4:4:4")
    assert np.abs(read_image(tmp_path / "a.avif") - np.rot90(pixels, -1).astype(int)).max() < 4


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("preview", [0, 1])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, progressive, preview):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.tile(PIXELS, (20, 20, 1))).save(path, progressive=progressive)
    whole, pixels = path.read_bytes(), read_image(path, preview=preview)
    for content in (whole[:-2], whole[:-1], whole + b"a video"):
        path.write_bytes(content)
        assert np.array_equal(read_image(path, preview=preview), pixels)
    for share in (0.3, 0.6, 0.97):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(HaistaError, match=r"a\.jpg: cannot read"):
            read_image(path, preview=preview)
