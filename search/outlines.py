"""The shapes that the results page draws over a photo. The browser traces them, as it does on the canvas."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from search.query import Part
from segmentation import ree
from segmentation.regions import RegionMap

N_COLOURS = 6  # As in site.css.


@dataclass(frozen=True)
class Outline:
    colour: int
    runs: str = ""  # Of a region map in which the shape is region 1 and the rest is region 0.
    path: str = ""  # Or an SVG path.


@dataclass(frozen=True)
class Overlay:
    width: int
    height: int
    outlines: list[Outline]


def overlay(region_map: RegionMap, parts: Iterable[tuple[int, Part]]) -> Overlay:
    """Outline numbered parts, each in its number's colour."""
    height, width = region_map.labels.shape
    outlines = []
    for number, part in parts:
        if part.box:
            x0, y0, x1, y1 = np.multiply(part.box, [width, height] * 2)
            outline = Outline(number % N_COLOURS, path=f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}Z")
        else:
            mask = region_map.mask(part.regions or [])
            outline = Outline(number % N_COLOURS, runs=ree.runs_text(mask.view(np.uint8)))
        outlines.append(outline)
    return Overlay(width, height, outlines)
