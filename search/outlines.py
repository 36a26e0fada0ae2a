"""The shapes that the results page draws over a photo. The browser traces them, as it does on the canvas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from search.masks import part_weights
from search.query import Part
from segmentation import ree
from segmentation.regions import RegionMap

N_COLOURS = 6  # As in site.css.
EDGE_WEIGHT = 0.1  # A mask's outline passes here: half way up the faintest brush's paint.


@dataclass(frozen=True)
class Outline:
    colour: int
    runs: str = ""  # Of a region map in which the shape is region 1 and the rest is region 0.
    path: str = ""  # Or an SVG path.
    landed: str = ""  # Or the SVG transform that brings the query's outline of the same number here.


@dataclass(frozen=True)
class Overlay:
    width: int
    height: int
    outlines: list[Outline]
    core: str = ""  # The SVG path of Jigsaw's core area.


def overlay(
    region_map: RegionMap, parts: Iterable[tuple[int, Part]], core: list[float] | None = None
) -> Overlay:
    """Outline numbered parts, each in its number's colour."""
    height, width = shape = region_map.labels.shape
    outlines = [_outline(region_map, part, number % N_COLOURS) for number, part in parts]
    return Overlay(width, height, outlines, _path(_corners(core), shape) if core else "")


def landed(query: Overlay, frame: list[float], width: int, height: int) -> Overlay:
    """The query's outlines over a hit of this size, on which the whole query photo covers `frame`."""
    if not query.outlines:
        return Overlay(width, height, [Outline(0, path=_path(_corners(frame), (height, width)))])
    x0, y0, x1, y1 = np.multiply(frame, [width, height] * 2)
    matrix = f"matrix({(x1 - x0) / query.width:.5g} 0 0 {(y1 - y0) / query.height:.5g} {x0:.1f} {y0:.1f})"
    return Overlay(width, height, [Outline(outline.colour, landed=matrix) for outline in query.outlines])


def _outline(region_map: RegionMap, part: Part, colour: int) -> Outline:
    shape = region_map.labels.shape
    if points := _corners(part.box) if part.box else part.polygon:
        return Outline(colour, path=_path(points, shape))
    inside = region_map.mask(part.regions) if part.regions else part_weights(part, shape) > EDGE_WEIGHT
    return Outline(colour, runs=ree.runs_text(inside.view(np.uint8)))


def _corners(box: list[float]) -> list[tuple[float, float]]:
    x0, y0, x1, y1 = box
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _path(points: list[tuple[float, float]], shape: Sequence[int]) -> str:
    return "M" + " ".join(f"{x * shape[1]:.1f} {y * shape[0]:.1f}" for x, y in points) + "Z"
