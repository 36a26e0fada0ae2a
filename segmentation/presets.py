"""The ways of searching that a person can choose between: plain data over segmenters and features."""

from dataclasses import dataclass
from typing import Literal

from segmentation.jigsaw.settings import Jigsaw

Metric = Literal["l1", "l2", "linf", "quadratic"]


@dataclass(frozen=True)
class Use:
    """One feature of a preset."""

    feature: str
    weight: float = 1.0
    metric: Metric | None = None  # None: the feature's quadratic form if it has one, and otherwise L2.


@dataclass(frozen=True)
class Preset:
    label: str
    description: str
    segmenter: str
    features: tuple[Use, ...]
    matcher: str = "hungarian"
    grouping: str = "reference"  # What is matched as one: a "reference", a "part" or a "pseudo_image".
    combine: str = "weighted_average"  # Joins those groups.
    jigsaw: Jigsaw | None = None  # If set, windows over blocks take the place of regions and features.


_SIMPLICITY = (Use("lab_moments", 2), Use("wavelet"))

PRESETS = {
    "objects": Preset(
        label="Things of this kind",
        description="Point at a dog and find dogs, whatever their colour, pose or surroundings.",
        segmenter="tree",
        features=(Use("objects"),),
    ),
    "same": Preset(
        label="This very thing",
        description="Point at one particular thing and find it again, on any background.",
        segmenter="tree",
        features=(Use("same"),),
    ),
    "objects-large": Preset(
        label="Things of this kind, larger model",
        description="Finds more things of a kind. Its model is a 346 MB download, and slow without a GPU.",
        segmenter="tree-large",
        features=(Use("objects-large"),),
    ),
    "same-fine": Preset(
        label="Stamps and small marks",
        description="Point at a stamp or a small mark on a scan and find it again. Slow to index.",
        segmenter="tree-fine",
        features=(Use("same-fine"),),
    ),
    "thesis": Preset(
        label="Colours of regions",
        description="Find regions with the same average colour and spread of colours.",
        segmenter="jseg",
        features=(Use("lab_moments"),),
    ),
    "thesis-histogram": Preset(
        label="Colour mix of regions",
        description="Find regions with the same colours in the same amounts.",
        segmenter="jseg",
        features=(Use("colour_histogram", metric="l1"),),
        matcher="best",
    ),
    "static": Preset(
        label="Colour layout",
        description="Find photos with the same colours in the centre and in each corner.",
        segmenter="static",
        features=(Use("lab_moments"),),
    ),
    "whole": Preset(
        label="Overall colours",
        description="Find photos with the same colours, wherever in the photo they are.",
        segmenter="whole",
        features=(Use("colour_histogram"),),
    ),
    "blobworld": Preset(
        label="Blobs (Blobworld)",
        description="Find photos that have a blob of like colour and texture for every one you pick.",
        segmenter="kmeans",
        features=(Use("colour_histogram", metric="l1"), Use("gabor")),
        matcher="best",
        grouping="part",
        combine="and",
    ),
    "visualseek": Preset(
        label="Colours in place (VisualSEEk)",
        description="Find regions of the same colours, at about the same place and size.",
        segmenter="felzenszwalb",
        features=(Use("colour_set", 4), Use("centroid"), Use("area"), Use("extent")),
        matcher="best",
    ),
    "windsurf": Preset(
        label="Colour and grain (Windsurf)",
        description="Pair each region with one of like colour, fine texture and size.",
        segmenter="kmeans",
        features=(Use("lab_moments", 4), Use("wavelet", 2), Use("area")),
    ),
    "simplicity": Preset(
        label="Whole scene (SIMPLIcity)",
        description="Compare all regions by colour and texture, the larger ones counting more.",
        segmenter="kmeans",
        features=_SIMPLICITY,
        matcher="irm_area",
    ),
    "simplicity-fuzzy": Preset(
        label="Whole scene, soft (FIRM)",
        description="Compare all regions by colour and texture, with soft borders between them.",
        segmenter="kmeans-fuzzy",
        features=_SIMPLICITY,
        matcher="irm_area",
    ),
    "netra": Preset(
        label="Colour, texture, shape (NeTra)",
        description="Find regions of like colour, texture and outline.",
        segmenter="jseg",
        features=(Use("colour_histogram", 4, "l1"), Use("gabor", 2), Use("fourier")),
        matcher="best",
    ),
    "jigsaw": Preset(
        label="Painted area (Jigsaw)",
        description="Paint what matters, and find its pattern of colours anywhere in a photo, at any size.",
        segmenter="whole",
        features=(),
        jigsaw=Jigsaw(),
    ),
}
