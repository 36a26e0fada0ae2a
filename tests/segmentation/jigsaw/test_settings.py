import subprocess
import sys

import pytest

from segmentation.jigsaw.settings import Jigsaw, grid_shape


def test_text_gives_settings_and_back():
    settings = Jigsaw.parse("step=1:block=8:windows=256+128:signature=lab+contrast:ranking=hsv")

    assert settings == Jigsaw(8, (256, 128), 1, ("lab", "contrast"), ("hsv",))
    assert str(settings) == "windows=256+128:step=1:signature=lab+contrast:ranking=hsv"
    assert Jigsaw.parse(str(settings)) == settings


def test_the_defaults_are_the_papers():
    assert Jigsaw.parse("") == Jigsaw(8, (256, 192, 128), 2, ("lab",), ("lab",))
    assert str(Jigsaw()) == ""
    assert Jigsaw().sides == (32, 24, 16)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stride=1", "unknown Jigsaw setting 'stride'"),
        ("step=1:step=2", "step is set twice"),
        ("step", "step must be a whole number"),
        ("step=-1", "step must be a whole number"),
        ("step=0", "from 1 to 64"),
        ("block=2", "from 4 to 64"),
        ("windows=300", "from 16 to 256"),
        ("windows=8", "from 16 to 256"),
        ("windows=128+129", "the same size"),
        ("windows=" + "+".join(str(16 * n) for n in range(1, 10)), "1 to 8 sizes"),
        ("signature=colour", "unknown block feature 'colour'"),
        ("ranking=", "unknown block feature ''"),
        ("ranking=lab+lab", "names lab twice"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        Jigsaw.parse(text)


@pytest.mark.parametrize(
    ("size", "shape"),
    [((256, 384), (32, 48)), ((448, 299), (48, 32)), ((1, 1), (32, 32)), ((1, 448), (32, 512))],
)
def test_the_grid_keeps_the_aspect_ratio_up_to_a_limit(size, shape):
    assert grid_shape(*size, block=8) == shape


def test_it_imports_nothing_heavy():
    code = "import sys, segmentation.jigsaw.settings; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
