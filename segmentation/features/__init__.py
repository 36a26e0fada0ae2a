"""Features by name. Each turns a region of a scene into a vector."""

from segmentation.features.colour_histogram import COLOUR_HISTOGRAM
from segmentation.features.feature import Feature
from segmentation.features.objects import OBJECTS

__all__ = ["FEATURES", "Feature"]

FEATURES: dict[str, Feature] = {
    "objects": OBJECTS,
    "colour_histogram": COLOUR_HISTOGRAM,
}
