"""Checks preset names as people type them, in settings, commands and queries."""

from segmentation.presets import PRESETS


def known_preset(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return name


def preset_names(text: str) -> list[str]:
    """The presets of a comma-separated list."""
    names = text.replace(",", " ").split() or [text]
    return [known_preset(name) for name in dict.fromkeys(names)]
