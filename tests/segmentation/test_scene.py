import numpy as np
import pytest

from segmentation.scene import Scene
from tests.segmentation.models import ENCODERS, MODEL

PIXELS = np.zeros((4, 6, 3), np.uint8)


def test_things_are_prepared_once():
    scene = Scene(PIXELS, ENCODERS)

    def prepare(scene):
        return scene.pixels.copy()

    assert scene.prepared(prepare) is scene.prepared(prepare)
    assert scene.tokens(MODEL) is scene.tokens(MODEL)


def test_tokens_need_encoders():
    with pytest.raises(ValueError, match="no encoders"):
        Scene(PIXELS, None).tokens(MODEL)


@pytest.mark.parametrize("pixels", [PIXELS[..., 0], PIXELS[..., :2], PIXELS[:0], PIXELS.astype(float)])
def test_other_arrays_are_refused(pixels):
    with pytest.raises(ValueError, match="uint8 pixels"):
        Scene(pixels, None)
