"""Small connected regions that follow colour edges: SLIC (Achanta et al. 2012)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.regions import nearest_cells

_COMPACTNESS = 10.0  # The colour difference that counts as much as one grid step.
_ROUNDS = 2


def superpixels(lab: NDArray[np.float32], wanted: int) -> NDArray[np.int32]:
    """About `wanted` 4-connected superpixels of (3, H, W) planes, as (H, W) labels without gaps."""
    _, height, width = lab.shape
    step = max(1.0, (height * width / wanted) ** 0.5)
    rows, columns = max(1, round(height / step)), max(1, round(width / step))
    cells = nearest_cells(height, rows)[:, None] * columns + nearest_cells(width, columns)
    labels = cells.astype(np.int32)
    for _ in range(_ROUNDS):
        _assign(lab, label_means(lab, labels, rows * columns), step, _COMPACTNESS, labels)
    return _connect(lab, labels, int(step * step / 6))


@njit(cache=True, nogil=True)
def label_means(lab: NDArray[np.float32], labels: NDArray[np.int32], n_labels: int) -> NDArray[np.float32]:
    """Per label: mean L*, a*, b*, row and column, then the pixel count."""
    sums = np.zeros((n_labels, 6), np.float32)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            label = np.uint32(labels[row, column])
            sums[label, 0] += lab[0, row, column]
            sums[label, 1] += lab[1, row, column]
            sums[label, 2] += lab[2, row, column]
            sums[label, 3] += np.float32(row)
            sums[label, 4] += np.float32(column)
            sums[label, 5] += np.float32(1)
    sums[:, :5] /= np.maximum(sums[:, 5:], np.float32(1))
    return sums


@njit(cache=True, nogil=True)
def _assign(
    lab: NDArray[np.float32],
    centres: NDArray[np.float32],
    step: float,
    compactness: float,
    labels: NDArray[np.int32],
) -> None:
    """Give each pixel to the nearest centre within a step of it. A pixel with none keeps its label."""
    height, width = labels.shape
    nearest = np.full((height, width), np.inf, np.float32)
    stiffness = np.float32((compactness / step) ** 2)
    for centre in range(len(centres)):
        lightness, a, b, y, x, count = centres[centre]
        if count == 0:
            continue
        left, right = max(0, int(x - step + 1)), min(width, int(x + step + 1))
        for row in range(max(0, int(y - step + 1)), min(height, int(y + step + 1))):
            rise = (np.float32(row) - y) ** 2
            # Unsigned indices need no wrap-around check, which lets the loop vectorise.
            for column in range(np.uint32(left), np.uint32(right)):
                distance = (
                    (lab[0, row, column] - lightness) ** 2
                    + (lab[1, row, column] - a) ** 2
                    + (lab[2, row, column] - b) ** 2
                    + stiffness * (rise + (np.float32(column) - x) ** 2)
                )
                if distance < nearest[row, column]:
                    nearest[row, column] = distance
                    labels[row, column] = centre


@njit(cache=True, nogil=True)
def _connect(lab: NDArray[np.float32], labels: NDArray[np.int32], min_size: int) -> NDArray[np.int32]:
    """Number the connected pieces. One under `min_size` joins the earlier neighbour it is most like."""
    height, width = labels.shape
    pieces = np.full((height, width), -1, np.int32)
    queue = np.empty((height * width, 2), np.int32)
    n_pieces = 0
    for first_row in range(height):
        for first_column in range(width):
            if pieces[first_row, first_column] >= 0:
                continue
            label = labels[first_row, first_column]
            pieces[first_row, first_column] = n_pieces
            queue[0, 0], queue[0, 1] = first_row, first_column
            head, size, host, least = 0, 1, -1, np.inf
            while head < size:
                row, column = queue[head, 0], queue[head, 1]
                head += 1
                for y, x in (
                    (row - 1, column + 0),
                    (row + 1, column + 0),
                    (row + 0, column - 1),
                    (row + 0, column + 1),
                ):
                    if not (0 <= y < height and 0 <= x < width):
                        continue
                    if pieces[y, x] < 0 and labels[y, x] == label:
                        pieces[y, x] = n_pieces
                        queue[size, 0], queue[size, 1] = y, x
                        size += 1
                    elif size < min_size and 0 <= pieces[y, x] < n_pieces:
                        contrast = 0.0
                        for plane in range(3):
                            contrast += (lab[plane, y, x] - lab[plane, row, column]) ** 2
                        if contrast < least:
                            host, least = pieces[y, x], contrast
            if size < min_size and host >= 0:
                for k in range(size):
                    pieces[queue[k, 0], queue[k, 1]] = host
            else:
                n_pieces += 1
    return pieces
