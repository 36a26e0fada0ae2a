"""The ways of searching that a person can choose between."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    label: str
    description: str
    segmenter: str
    features: tuple[str, ...]
    matcher: str = "hungarian"


PRESETS = {
    "objects": Preset(
        label="Things of this kind",
        description="Point at a dog and find dogs, whatever their colour, pose or surroundings.",
        segmenter="tree",
        features=("objects",),
    ),
}
