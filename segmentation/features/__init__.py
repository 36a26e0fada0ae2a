"""Features by name. Each turns a region of a scene into a vector."""

from segmentation.features.colour_histogram import COLOUR_HISTOGRAM
from segmentation.features.colour_set import COLOUR_SET
from segmentation.features.edge_histogram import EDGE_HISTOGRAM
from segmentation.features.feature import Feature
from segmentation.features.gabor import GABOR
from segmentation.features.lab_moments import LAB_MOMENTS
from segmentation.features.objects import OBJECTS, OBJECTS_LARGE
from segmentation.features.same import SAME, SAME_FINE
from segmentation.features.shape import EXTREME_POINTS, FOURIER, SHAPE_HISTOGRAM
from segmentation.features.spatial import AREA, BOUNDING_BOX, CENTROID, EXTENT
from segmentation.features.wavelet import WAVELET

__all__ = ["FEATURES", "Feature"]

FEATURES: dict[str, Feature] = {
    "objects": OBJECTS,
    "same": SAME,
    "objects-large": OBJECTS_LARGE,
    "same-fine": SAME_FINE,
    "colour_histogram": COLOUR_HISTOGRAM,
    "lab_moments": LAB_MOMENTS,
    "colour_set": COLOUR_SET,
    "gabor": GABOR,
    "wavelet": WAVELET,
    "edge_histogram": EDGE_HISTOGRAM,
    "shape_histogram": SHAPE_HISTOGRAM,
    "fourier": FOURIER,
    "extreme_points": EXTREME_POINTS,
    "bounding_box": BOUNDING_BOX,
    "extent": EXTENT,
    "area": AREA,
    "centroid": CENTROID,
}
