import numpy as np
from numpy.testing import assert_allclose
from skimage.color import rgb2lab

from segmentation.lab import lab_planes
from segmentation.scene import Scene


def test_it_agrees_with_scikit_image_over_the_colour_cube():
    levels = np.arange(0, 256, 5, dtype=np.uint8)
    pixels = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(len(levels), -1, 3)
    assert_allclose(np.moveaxis(lab_planes(Scene(pixels)), 0, -1), rgb2lab(pixels), atol=0.25)
