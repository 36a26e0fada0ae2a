"""Lays a template over a photo by Lucas and Kanade's method, in its inverse compositional form.

A *pose* is the homography from a thing's own frame to a photo's pixels. Its last element is 1.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.geometry.pyramid import Grey, Pyramid, sample, smooth

Pose = NDArray[np.float64]

_NOISE = 1.0  # In grey levels. Fainter patterns are not raised to full contrast.
_STEPS = 8
_DAMPING = 0.01


class Template(NamedTuple):
    xs: NDArray[np.float64]  # Of the columns and
    ys: NDArray[np.float64]  # the rows of a grid, in the thing's frame.
    pattern: Grey
    weights: Grey
    descent: Grey  # (8, samples): from a difference of patterns to the step that explains it.


def similarity(turn: complex, shift: complex) -> Pose:
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1.0]])


@njit(cache=True, nogil=True, error_model="numpy")
def pattern_at(levels: Pyramid, pose: Pose, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> Grey:
    """The photo on the grid, less its local mean and over its local contrast: light does not count."""
    spacing_px = (xs[1] - xs[0]) * np.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
    level = int(min(np.log2(max(spacing_px, 1.0)), len(levels) - 1))
    image, patch = levels[level], np.empty((len(ys), len(xs)), np.float32)
    for row, y in enumerate(ys):
        for column, x in enumerate(xs):
            shrink = 1 / (max(pose[2, 0] * x + pose[2, 1] * y + 1, 0.1) * (1 << level))
            across, down = (
                pose[0, 0] * x + pose[0, 1] * y + pose[0, 2],
                pose[1, 0] * x + pose[1, 1] * y + pose[1, 2],
            )
            patch[row, column] = sample(image, shrink * across, shrink * down)
    detail = patch - smooth(smooth(patch))
    return detail / np.sqrt(smooth(smooth(detail * detail)) + np.float32(_NOISE**2))


def template(
    levels: Pyramid, pose: Pose, xs: NDArray[np.float64], ys: NDArray[np.float64], weights: Grey
) -> Template:
    pattern, (x, y) = pattern_at(levels, pose, xs, ys), np.meshgrid(xs, ys)
    dy, dx = np.gradient(pattern, xs[1] - xs[0])
    outward = dx * x + dy * y
    slopes = np.reshape([dx * x, dx * y, dx, dy * x, dy * y, dy, -outward * x, -outward * y], (8, -1))
    weighted = slopes * weights.ravel()
    hessian = weighted @ slopes.T
    hessian += (_DAMPING * np.trace(hessian) / 8 + 1e-9) * np.eye(8)
    return Template(xs, ys, pattern, weights, np.linalg.solve(hessian, weighted).astype(np.float32))


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _correlation(template: Template, seen: Grey) -> float:
    a, b, weights = template.pattern.ravel(), seen.ravel(), template.weights.ravel()
    ab = aa = bb = 1e-9
    for i in range(a.size):
        ab += weights[i] * a[i] * b[i]
        aa += weights[i] * a[i] * a[i]
        bb += weights[i] * b[i] * b[i]
    return ab / np.sqrt((aa + 1) * (bb + 1))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def align(template: Template, levels: Pyramid, pose: Pose) -> tuple[float, Pose]:
    """The best correlation met on the way down from `pose`, and the pose that has it."""
    best, best_pose, wanted = -1.0, pose, template.pattern.ravel()
    for _ in range(_STEPS):
        seen = pattern_at(levels, pose, template.xs, template.ys)
        correlation = _correlation(template, seen)
        gain = correlation - best
        if gain > 0:
            best, best_pose = correlation, pose
        if gain < 0.003:
            break
        # Only the share that correlates pulls, so the step is lengthened to make up for the rest.
        flat, share, step = seen.ravel(), max(correlation, 0.4), np.zeros(9)
        for parameter in range(8):
            for i in range(flat.size):
                step[parameter] += template.descent[parameter, i] * (flat[i] / share - wanted[i])
        moved = pose.copy()  # pose (I - step), where I - step stands for the inverse of I + step.
        for row in range(3):
            for column in range(3):
                for i in range(3):
                    moved[row, column] -= pose[row, i] * step[3 * i + column]
        if moved[2, 2] < 0.1:  # The centre would pass the horizon.
            break
        pose = moved / moved[2, 2]
    return best, best_pose
