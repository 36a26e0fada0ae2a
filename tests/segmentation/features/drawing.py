"""Constructed images and masks whose features are known."""

import numpy as np

from segmentation.features import FEATURES
from segmentation.scene import Scene


def of_image(name, pixels, weights=None):
    pixels = np.array(pixels, np.uint8)
    weights = np.ones(pixels.shape[:2]) if weights is None else np.asarray(weights, float)
    return FEATURES[name].describe_part(Scene(pixels), weights)


def of_mask(name, weights):
    return of_image(name, np.zeros((*np.shape(weights), 3)), weights)


def greys(lightness):
    """The sRGB pixels of a plane of L*, which must be over 8."""
    levels = 1.055 * ((np.asarray(lightness) + 16) / 116) ** (3 / 2.4) - 0.055
    return np.rint(255 * levels)[..., None].repeat(3, axis=2)


def stripes(degrees, wavelength, amplitude):
    """A wave in L* whose crests are turned anticlockwise from the horizontal, as seen on a screen."""
    y, x = np.indices((150, 201))
    across = y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))
    return greys(55 + amplitude * np.sin(2 * np.pi * across / wavelength))


STRIPES_MIDDLE = np.pad(np.ones((70, 121)), 40)
