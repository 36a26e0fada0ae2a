"""Presets by the names that people type, in settings, commands and queries."""

from dataclasses import replace

from segmentation.features import FEATURES
from segmentation.jigsaw.settings import Jigsaw
from segmentation.presets import PRESETS, Preset, Use
from segmentation.segmenters import SEGMENTERS


def get_preset(name: str) -> Preset:
    """A named preset, or the one that ``SEGMENTER:FEATURE`` or ``jigsaw:SETTINGS`` spells out.

    Raises ValueError.
    """
    if name in PRESETS:
        return PRESETS[name]
    segmenter, colon, feature = name.partition(":")
    if not colon:
        raise ValueError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    if segmenter == "jigsaw":
        return replace(PRESETS["jigsaw"], label=name, jigsaw=Jigsaw.parse(feature))
    description = (
        f"The feature {known_feature(feature)} alone, over the regions of {known_segmenter(segmenter)}."
    )
    return Preset(name, description, segmenter, (Use(feature),))


def known_segmenter(name: str) -> str:
    if name not in SEGMENTERS:
        raise ValueError(f"there is no segmenter {name!r}; choose from {', '.join(SEGMENTERS)}")
    return name


def known_feature(name: str) -> str:
    if name not in FEATURES:
        raise ValueError(f"there is no feature {name!r}; choose from {', '.join(FEATURES)}")
    return name


def known_preset(name: str) -> str:
    get_preset(name)
    return name


def preset_names(text: str) -> list[str]:
    """The presets of a comma-separated list."""
    names = text.replace(",", " ").split() or [text]
    return [known_preset(name) for name in dict.fromkeys(names)]
