import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from segmentation.decode import decode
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


@pytest.mark.parametrize("white", [65535, 4095, 1023])
def test_a_deep_colour_ramp_stays_a_ramp(white):
    file = io.BytesIO()
    tifffile.imwrite(file, (np.dstack([RAMP] * 3) * white).astype(np.uint16), photometric="rgb")
    # Pillow keeps only the high byte of colour samples, so the ramp has coarser steps.
    assert_allclose(decode(file).pixels[..., 1], RAMP * 255, atol=65536 / white)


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
