"""Finds a thing in a photo: pairs of like keypoints vote for a few poses, and the best aligned one wins."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.geometry import alignment, keypoints
from segmentation.geometry.keypoints import Keypoints, Points
from segmentation.geometry.pyramid import pyramid
from segmentation.geometry.thing import Thing

_POINTS_A_LEVEL = (600, 300, 100)
_PAIRS = 100
_GUESSES = 4
# Two pairs agree if their turns differ by this share, and one puts the other's point within these
# bounds, which are in the thing's frame and as a share of the way between the two points.
_TURN_SLACK, _PLACE_SLACK, _REACH_SLACK = 0.45, 0.1, 0.3
_TURN_PRIOR = 0.02  # A pair's own turn counts as much as a point at the root of this from the others.
_PROMISING = 0.4  # The coarse correlation that earns a fine alignment.
_MOST_STRETCH = 3


class Photo:
    """What is looked in."""

    def __init__(self, grey: NDArray[np.uint8]) -> None:
        self.levels = pyramid(grey.astype(np.float32))
        sets = []
        for number, most in enumerate(_POINTS_A_LEVEL):
            points = keypoints.corners(self.levels[number])[:most]
            directions, descriptors = keypoints.describe(self.levels[number], points)
            sets.append(Keypoints(points * 2**number, directions * 2**number, descriptors))
        self.keypoints = keypoints.joined(sets)


class Location(NamedTuple):
    certainty: float  # From 0 at the correlation that chance gives, to 1 at a perfect one.
    affine: NDArray[np.float64]  # (2, 3): from x and y in the thing's photo to those in this one.


def locate(thing: Thing, photo: Photo) -> Location | None:
    """None unless the thing aligns better than by chance. A pixel's x and y are those of its corner."""
    if not (thing.is_distinct and len(photo.keypoints.points)):
        return None
    best, location = thing.chance, None
    for turn, shift in vote(*_pairs(thing.keypoints, photo.keypoints)):
        correlation, pose = alignment.align(thing.coarse, photo.levels, alignment.similarity(turn, shift))
        if correlation > _PROMISING:
            correlation, pose = alignment.align(thing.fine, photo.levels, pose)
            if correlation > best and (affine := _affine(thing, pose)) is not None:
                best, location = (
                    correlation,
                    Location((correlation - thing.chance) / (1 - thing.chance), affine),
                )
    return location


def _pairs(own: Keypoints, theirs: Keypoints) -> tuple[Points, Points, Points, NDArray[np.float64]]:
    """Each keypoint with its nearest, for those whose second nearest is furthest behind (Lowe's ratio)."""
    likeness = own.descriptors @ theirs.descriptors.T
    rows, nearest = np.arange(len(likeness)), likeness.argmax(axis=1)
    first = likeness[rows, nearest].astype(np.float64)
    likeness[rows, nearest] = 0
    ratios = (1.001 - first) / (1.001 - likeness.max(axis=1))
    chosen = np.argsort(ratios, kind="stable")[:_PAIRS]
    nearest = nearest[chosen]
    return (
        own.points[chosen],
        theirs.points[nearest],
        theirs.axes[nearest] / own.axes[chosen],
        1.1 - ratios[chosen],
    )


@njit(cache=True, nogil=True, inline="always")
def _squared(number: complex) -> float:
    return number.real**2 + number.imag**2


@njit(cache=True, nogil=True)
def vote(
    sources: Points, targets: Points, turns: Points, votes: NDArray[np.float64]
) -> list[tuple[complex, complex]]:
    """The best supported maps ``target = turn * source + shift``. A pair supports one at most."""
    count, votes, guesses = len(sources), votes.copy(), []
    agree = np.zeros((count, count), np.bool_)
    for i in range(count):
        scale = _squared(turns[i])
        for j in range(count):
            reach = sources[j] - sources[i]
            miss = _squared(targets[i] + turns[i] * reach - targets[j]) / scale
            if miss < _PLACE_SLACK**2 + _REACH_SLACK**2 * _squared(reach):
                agree[i, j] = _squared(turns[j] - turns[i]) < _TURN_SLACK**2 * scale
    for _ in range(_GUESSES):
        leader, most = -1, 0.0
        for i in range(count):
            support = 0.0
            for j in range(count):
                support += agree[i, j] * votes[j]
            if votes[i] and support > most:
                leader, most = i, support
        if leader < 0:
            break
        members = np.flatnonzero(agree[leader])
        source, target = sources[members].mean(), targets[members].mean()
        product, spread = 0j, 0.0
        for m in members:  # Least squares.
            product += (targets[m] - target) * np.conj(sources[m] - source) + _TURN_PRIOR * turns[m]
            spread += _squared(sources[m] - source) + _TURN_PRIOR
            votes[m] = 0
        guesses.append((product / spread, target - product / spread * source))
    return guesses


def _affine(thing: Thing, pose: alignment.Pose) -> NDArray[np.float64] | None:
    """The pose's tangent at the thing's centre. None if no camera would stretch or mirror it so."""
    tangent = pose[:2].copy()
    tangent[:, :2] -= np.outer(pose[:2, 2], pose[2, :2])
    long, short = np.linalg.svd(tangent[:, :2], compute_uv=False)
    if np.linalg.det(tangent[:, :2]) <= 0 or long > _MOST_STRETCH * short:
        return None
    affine = tangent @ np.linalg.inv(thing.pose)
    affine[:, 2] += 0.5 - 0.5 * affine[:, :2].sum(axis=1)
    return affine
