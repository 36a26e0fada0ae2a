"""What a Jigsaw index is made with. Imports nothing heavy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

MAP_VERSION = 1  # Bump when feature vector maps or signatures change, so that stored ones are made again.
SHORT_SIDE = 256  # Pixels. Blocks and windows are measured on the image at this size.
MAX_ASPECT = 16  # A longer strip is squeezed to this, which bounds its map and its windows.
MAX_WINDOWS = 65_535  # An index numbers an image's rows with 16 bits.
MAX_WINDOW_SIZES = 8
MIN_BLOCK, MAX_BLOCK = 4, 64
MAX_STEP = 64
MAX_DOMINANT = 4
MAX_RADIUS = 0.25  # Of a window's side. Ranking time grows with its square.

BLOCK_FEATURE_SIZES = {
    "intensity": 1,
    "hue": 2,
    "rgb": 3,
    "lab": 3,
    "hsv": 4,
    "chromaticity": 2,
    "fuzzy_histogram": 8,
    "coarseness": 1,
    "contrast": 1,
    "directionality": 1,
    **{f"dominant{n}": 3 * n for n in range(1, MAX_DOMINANT + 1)},
}
BLOCK_FEATURE_NAMES = tuple(BLOCK_FEATURE_SIZES)


def map_size(features: Iterable[str]) -> int:
    """How many numbers a block has under these features."""
    return sum(BLOCK_FEATURE_SIZES[name] for name in features)


def grid_shape(height: int, width: int, block: int) -> tuple[int, int]:
    """The rows and columns of blocks that span an image of this size."""
    short = min(height, width)
    rows, columns = (round(min(side / short, MAX_ASPECT) * SHORT_SIDE / block) for side in (height, width))
    return rows, columns


@dataclass(frozen=True)
class Jigsaw:
    """`block` and `windows` are in pixels at a short side of 256, and `step` is in blocks."""

    block: int = 8
    windows: tuple[int, ...] = (256, 192, 128)
    step: int = 2
    signature: tuple[str, ...] = ("lab",)
    ranking: tuple[str, ...] = ("lab",)

    def __post_init__(self) -> None:
        _check_number("block", self.block, MIN_BLOCK, MAX_BLOCK)
        _check_number("step", self.step, 1, MAX_STEP)
        if not 1 <= len(self.windows) <= MAX_WINDOW_SIZES:
            raise ValueError(f"windows takes 1 to {MAX_WINDOW_SIZES} sizes, not {len(self.windows)}")
        for window in self.windows:
            _check_number("a window", window, 2 * self.block, SHORT_SIDE)
        if len(set(self.sides)) < len(self.sides):
            raise ValueError(f"two windows have the same size in blocks of {self.block} pixels")
        _check_features("signature", self.signature)
        _check_features("ranking", self.ranking)

    @property
    def sides(self) -> tuple[int, ...]:
        """Each window's side, in blocks."""
        return tuple(round(window / self.block) for window in self.windows)

    @classmethod
    def parse(cls, text: str) -> Self:
        """From text like ``step=1:windows=256+128:signature=lab+contrast``. Keys left out are defaults."""
        keys = [field.name for field in fields(cls)]
        values: dict[str, Any] = {}
        for pair in text.split(":") if text else []:
            key, _, value = pair.partition("=")
            if key not in keys:
                raise ValueError(f"unknown Jigsaw setting {key!r}: choose from {', '.join(keys)}")
            if key in values:
                raise ValueError(f"{key} is set twice")
            if key in ("signature", "ranking"):
                values[key] = tuple(value.split("+"))
            elif key == "windows":
                values[key] = tuple(_parse_number("a window", word) for word in value.split("+"))
            else:
                values[key] = _parse_number(key, value)
        return cls(**values)

    def __str__(self) -> str:
        """The text that `parse` reads, without the defaults."""
        return ":".join(
            f"{field.name}={'+'.join(map(str, value)) if isinstance(value, tuple) else value}"
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        )


def _parse_number(name: str, word: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", word):
        raise ValueError(f"{name} must be a whole number, not {word!r}")
    return int(word)


def _check_number(name: str, value: int, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def _check_features(key: str, names: tuple[str, ...]) -> None:
    if not names:
        raise ValueError(f"{key} needs at least one block feature")
    for name in names:
        if name not in BLOCK_FEATURE_SIZES:
            raise ValueError(f"unknown block feature {name!r}: choose from {', '.join(BLOCK_FEATURE_NAMES)}")
        if names.count(name) > 1:
            raise ValueError(f"{key} names {name} twice")
