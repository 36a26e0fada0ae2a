"""The ways of searching that a person can choose between: plain data over segmenters and features."""

from dataclasses import dataclass
from typing import Literal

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
}
