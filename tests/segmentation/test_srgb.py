import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from segmentation import srgb
from segmentation.decode import decode
from tests.segmentation.files import deep_png
from tests.segmentation.profiles import cmyk_profile_with_red_cyan, rgb_profile

# The XYZ of each primary under D50.
SRGB = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
DISPLAY_P3 = np.array([[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]])
PROPHOTO = np.array([[0.7977, 0.2880, 0.0], [0.1352, 0.7119, 0.0], [0.0313, 0.0001, 0.8249]])
RAMP = np.tile(np.linspace(0, 1, 256), (4, 1))


def through(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return decode(file).pixels


@pytest.mark.parametrize(
    ("kind", "samples"),
    [
        ("PNG", (RAMP * 65535).astype("<u2")),
        ("PNG", (RAMP * 4095).astype("<u2")),
        ("TIFF", (RAMP * 65535).astype(">u2")),
        ("TIFF", (RAMP * 4095).astype("<u2")),
        ("TIFF", (RAMP * 2**30).astype("<i4")),
        ("TIFF", RAMP.astype("<f4")),
        ("TIFF", (RAMP * 900 - 300).astype("<f4")),
    ],
)
def test_a_deep_ramp_stays_a_ramp(kind, samples):
    assert_allclose(through(Image.fromarray(samples), kind)[..., 1], RAMP * 255, atol=1)


COLOUR_RAMP = np.dstack([RAMP, 1 - RAMP, RAMP / 2])


@pytest.mark.parametrize("white", [65535, 4095, 1023])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"planes": True}])
def test_a_deep_colour_tiff_stays_a_ramp(white, options):
    file, samples = io.BytesIO(), np.round(COLOUR_RAMP * white).astype(np.uint16)
    if "planes" in options:
        samples, options = np.moveaxis(samples, 2, 0), {"planarconfig": "separate"}
    tifffile.imwrite(file, samples, photometric="rgb", **options)
    assert_allclose(decode(file).pixels, COLOUR_RAMP * 255, atol=1.5)


@pytest.mark.parametrize("white", [65535, 4095])
@pytest.mark.parametrize("opaque", [None, 65535])
def test_a_deep_colour_png_stays_a_ramp(white, opaque):
    samples = np.dstack([COLOUR_RAMP * white, *([np.full(RAMP.shape, opaque)] if opaque else [])])
    assert_allclose(decode(io.BytesIO(deep_png(samples))).pixels, COLOUR_RAMP * 255, atol=1.5)


@pytest.mark.parametrize(("ramp", "dtype"), [(COLOUR_RAMP, "f2"), (COLOUR_RAMP, "f4"), (RAMP, "f8")])
def test_a_float_tiff_of_any_width_stays_a_ramp_and_is_turned_upright(ramp, dtype):
    file = io.BytesIO()
    photometric = "rgb" if ramp.ndim == 3 else "minisblack"
    tifffile.imwrite(file, ramp.astype(dtype), photometric=photometric, extratags=[(274, "H", 1, 6)])
    expected = np.broadcast_to(np.atleast_3d(ramp), COLOUR_RAMP.shape)
    assert_allclose(decode(file).pixels, np.rot90(expected, -1) * 255, atol=1)


def test_a_deep_scan_in_which_zero_is_white_is_no_negative():
    file = io.BytesIO()
    tifffile.imwrite(file, (RAMP * 65535).astype(np.uint16), photometric="miniswhite")
    assert_allclose(decode(file).pixels[..., 0], 255 - RAMP * 255, atol=1)


def test_a_lab_tiff_keeps_its_colour():
    lab = Image.new("LAB", (8, 8), (138, 128 + 81, 128 + 70))  # sRGB's red.
    assert_allclose(through(lab, "TIFF")[4, 4], (255, 0, 0), atol=12)


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "I;16"])
def test_shrinking_band_by_band_gives_what_one_resize_does(mode, monkeypatch):
    monkeypatch.setattr(srgb, "_BAND_PIXELS", 20_000)
    blobs = Image.fromarray(np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8))
    image = blobs.resize((1003, 757), Image.Resampling.BICUBIC)
    image = (image.convert("L") if mode == "I;16" else image).convert(mode)
    expected = image.convert("RGB").resize((60, 45), Image.Resampling.BICUBIC)
    assert_allclose(srgb.to_srgb(srgb.shrink(image, (60, 45), None), None), expected, atol=4)


def test_a_deep_mask_of_zeros_and_ones_is_black_and_white():
    assert through(Image.fromarray(np.array([[0, 1]], np.uint16)), "PNG")[0, :, 0].tolist() == [0, 255]


def test_samples_that_are_not_numbers_are_black():
    samples = np.array([[np.nan, np.inf, -np.inf, 0.2]], np.float32)
    assert through(Image.fromarray(samples), "TIFF")[0, :, 0].tolist() == [0, 0, 0, 51]


@pytest.mark.parametrize(("primaries", "gamma"), [(DISPLAY_P3, 2.2), (PROPHOTO, 1.8)])
@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("RGBA", "PNG"), ("P", "PNG")])
def test_wide_gamut_is_converted_through_its_profile(primaries, gamma, mode, kind):
    colour = (153, 102, 51)
    linear = (np.array(colour) / 255) ** gamma @ primaries @ np.linalg.inv(SRGB)
    image = Image.new("RGB", (16, 16), colour).convert(mode)
    pixels = through(image, kind, icc_profile=rgb_profile(primaries, gamma))
    assert_allclose(pixels[8, 8], 255 * (1.055 * linear ** (1 / 2.4) - 0.055), atol=3)


@pytest.mark.parametrize(
    ("profile", "expected"),
    [(None, (0, 255, 255)), (cmyk_profile_with_red_cyan(), (255, 0, 0))],
    ids=["none", "own"],
)
def test_cmyk_is_converted_through_its_profile(profile, expected):
    cyan = Image.new("CMYK", (16, 16), (255, 0, 0, 0))
    assert_allclose(through(cyan, "JPEG", icc_profile=profile)[8, 8], expected, atol=12)


@pytest.mark.parametrize(("mode", "length"), [("RGB", 40), ("RGB", 200), ("L", None)])
def test_an_unusable_profile_is_ignored(mode, length):
    grey = Image.new("RGB", (16, 16), (90, 90, 90)).convert(mode)
    assert_allclose(through(grey, "JPEG", icc_profile=rgb_profile(PROPHOTO, 1.8)[:length]), 90, atol=1)


@pytest.mark.parametrize("side", [16, 1000])
@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGBA", "GIF")])
def test_a_black_drawing_on_a_transparent_ground_is_on_white(mode, kind, side):
    drawing = Image.new("RGBA", (side, side))
    drawing.paste("black", (0, 0, side // 2, side // 2))
    pixels = through(drawing.convert(mode), kind)
    assert (pixels[0, 0].tolist(), pixels[-1, -1].tolist()) == ([0, 0, 0], [255, 255, 255])


def test_a_deep_image_keeps_its_transparent_level():
    image = Image.fromarray(np.array([[0, 1, 65535]], np.uint16))
    assert through(image, "PNG", transparency=1)[0, :, 0].tolist() == [0, 255, 255]
