"""The shapes that pages draw over a photo. The browser traces them, as it does on the canvas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from search.query import Part
from segmentation import ree

N_COLOURS = 6  # As in site.css.
EDGE_WEIGHT = 0.1  # A mask's outline passes here: half way up the faintest brush's paint.

Shape = Sequence[int]  # Height and width.


@dataclass(frozen=True)
class Outline:
    number: int  # The part's, counted through all references.
    runs: str = ""  # Of a region map in which the shape is region 1 and the rest is region 0.
    path: str = ""  # Or an SVG path.
    copy_of: str = ""  # Or the id of an outline on a reference photo,
    transform: str = ""  # and the SVG transform that lands it here.
    unwanted: bool = False

    @property
    def colour(self) -> int:
        return self.number % N_COLOURS


def traced(number: int, inside: NDArray[np.bool_], unwanted: bool = False) -> Outline:
    return Outline(number, runs=ree.runs_text(inside.view(np.uint8)), unwanted=unwanted)


def of_part(number: int, part: Part, weights: np.ndarray) -> Outline:
    """Boxes and polygons keep their straight sides."""
    if points := _corners(part.box) if part.box else part.polygon:
        return Outline(number, path=_path(points, weights.shape), unwanted=part.role == "not")
    return traced(number, weights > EDGE_WEIGHT, unwanted=part.role == "not")


def box_path(box: list[float], shape: Shape) -> str:
    return _path(_corners(box), shape)


def landing(frame: list[float], reference: Shape, hit: Shape) -> str:
    """The transform to a hit on which the whole reference photo covers `frame`."""
    x0, y0, x1, y1 = np.multiply(frame, [hit[1], hit[0]] * 2)
    return f"matrix({(x1 - x0) / reference[1]:.5g} 0 0 {(y1 - y0) / reference[0]:.5g} {x0:.1f} {y0:.1f})"


def transformed(transform: list[float], reference: Shape, hit: Shape) -> str:
    """A match's transform, from the reference's pixels to the hit's."""
    matrix = np.reshape(transform, (3, 2)) * [hit[1], hit[0]] / [[reference[1]], [reference[0]], [1]]
    return f"matrix({' '.join(f'{value:.5g}' for value in matrix.ravel())})"


def anchor(inside: NDArray[np.bool_]) -> tuple[int, int]:
    """The (x, y) of a pixel deep in the shape. Its centroid may lie outside."""
    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    pixels = np.argwhere(depth >= 0.8 * depth.max())
    row, column = pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()]
    return int(column), int(row)


def _corners(box: list[float]) -> list[tuple[float, float]]:
    x0, y0, x1, y1 = box
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _path(points: list[tuple[float, float]], shape: Shape) -> str:
    return "M" + " ".join(f"{x * shape[1]:.1f} {y * shape[0]:.1f}" for x, y in points) + "Z"
