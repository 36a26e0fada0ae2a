"""Generated collections. ``python -m benchmarks hardness`` compares one with a real index."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from scipy.special import ndtr

from search.index import DynRegFile

LEAVES, TREE_REGIONS, TOKEN_DIM = 16, 31, 384
_AT_ONCE = 50  # Photos that are made together, and share the shape of their tree.
_COPIES_AT_ONCE, _PERTURBATION = 8, 0.35
_THEMES, _KINDS, _KINDS_A_THEME, _THINGS = 24, 160, 20, 4
# Each source's share of a leaf's variance.
_THEME, _KIND, _PHOTO, _THING, _NOISE = np.sqrt([0.15, 0.29, 0.12, 0.2, 0.24], dtype=np.float32)


class Photo(NamedTuple):
    vectors: NDArray[np.floating]
    spans: NDArray[np.integer]


Photos = Callable[[Generator], Iterator[Photo]]


def build(folder: Path, photos: Iterator[Photo], images: int) -> DynRegFile:
    """An index of the first photos, with ids from 0."""
    first, for_vectors, for_spans = itertools.tee(itertools.islice(photos, images), 3)
    example = next(first).vectors
    del first  # Or tee would keep every photo for it.
    index = DynRegFile.create(folder, example.shape[1], dtype=example.dtype)
    index.add_many(range(images), (p.vectors for p in for_vectors), spans=(p.spans for p in for_spans))
    index.reorganize()
    return index


def _flat(regions: int) -> NDArray[np.int64]:
    return np.column_stack([np.arange(regions), np.arange(1, regions + 1)])


def _tree(rng: Generator, thing_of_leaf: NDArray[np.int64]) -> NDArray[np.int64]:
    """Spans that merge neighbours: first within each thing, then across things."""
    spans = [(leaf, leaf + 1) for leaf in range(LEAVES)]
    nodes = list(spans)
    for border in np.argsort(np.diff(thing_of_leaf) + rng.random(LEAVES - 1)) + 1:
        left = [stop for _, stop in nodes].index(border)
        nodes[left : left + 2] = [(nodes[left][0], nodes[left + 1][1])]
        spans.append(nodes[left])
    return np.array(spans)


def _noise(rng: Generator, *shape: int) -> NDArray[np.float32]:
    """Mean 0 and variance 1. Sums of these are near enough to normal, and far quicker to draw."""
    return (rng.random((*shape, TOKEN_DIM), np.float32) - 0.5) * 12**0.5


def clustered_trees(rng: Generator) -> Iterator[Photo]:
    """Like the ``objects`` preset: unit vectors, and each inner region the mean of its leaves.

    A photo has a theme and a few things of that theme's kinds. Every seed draws from the same world.
    """
    world = default_rng(0)
    spread = np.linspace(1.4, 0.65, TOKEN_DIM, dtype=np.float32)
    themes, kinds = _noise(world, _THEMES), _noise(world, _KINDS)
    popularity = 1 / np.arange(8, 8 + _KINDS) ** 0.7
    kinds_of = world.choice(_KINDS, (_THEMES, _KINDS_A_THEME), p=popularity / popularity.sum())
    while True:
        thing_of_leaf = np.sort(rng.integers(_THINGS, size=LEAVES))
        spans = _tree(rng, thing_of_leaf)
        theme = rng.integers(_THEMES, size=(_AT_ONCE, 1))
        kind = kinds_of[theme, rng.integers(_KINDS_A_THEME, size=(_AT_ONCE, _THINGS))]
        typical = rng.uniform(0.4, 1.5, (_AT_ONCE, _THINGS, 1)).astype(np.float32)
        things = _KIND * typical * kinds[kind] + _THING * _noise(rng, _AT_ONCE, _THINGS)
        things += _THEME * themes[theme] + _PHOTO * _noise(rng, _AT_ONCE, 1)
        leaves = (things[:, thing_of_leaf] + _NOISE * _noise(rng, _AT_ONCE, LEAVES)) * spread
        covers = (spans[:, :1] <= np.arange(LEAVES)) & (np.arange(LEAVES) < spans[:, 1:])
        vectors = (covers * rng.lognormal(0, 0.8, (_AT_ONCE, 1, LEAVES)).astype(np.float32)) @ leaves
        vectors /= np.sqrt(np.einsum("prd,prd->pr", vectors, vectors))[..., None]
        yield from (Photo(its, spans) for its in vectors.astype(np.float16))


def uniform_trees(rng: Generator) -> Iterator[Photo]:
    """Trees of the same shape, whose vectors have nothing to do with each other."""
    while True:
        spans = _tree(rng, np.zeros(LEAVES, np.int64))
        vectors = rng.random((_AT_ONCE, TREE_REGIONS, TOKEN_DIM), np.float32).astype(np.float16)
        yield from (Photo(its, spans) for its in vectors)


class Perturbed(NamedTuple):
    """Endless copies of real photos. Each region moves by a share of the difference of two random others."""

    vectors: NDArray[np.float32]  # (photos, regions, dim), of unit length.
    spans: NDArray[np.int64]

    @classmethod
    def of(cls, photos: list[Photo]) -> "Perturbed":
        vectors, spans = zip(*photos, strict=True)
        return cls(np.array(vectors, np.float32), np.array(spans))

    def __call__(self, rng: Generator) -> Iterator[Photo]:
        photos, regions, dim = self.vectors.shape
        rows = self.vectors.reshape(-1, dim)
        while True:
            sources = rng.integers(photos, size=_COPIES_AT_ONCE)
            towards, away = rng.integers(len(rows), size=(2, _COPIES_AT_ONCE, regions))
            copies = rows[towards]
            copies -= rows[away]
            copies *= _PERTURBATION
            copies += self.vectors[sources]
            copies /= np.sqrt(np.einsum("prd,prd->pr", copies, copies))[..., None]
            yield from map(Photo, copies.astype(np.float16), self.spans[sources])


def _about_ten(rng: Generator) -> int:
    return 1 + int(rng.binomial(30, 0.3))


def clustered_histograms(rng: Generator) -> Iterator[Photo]:
    """4x4x4 colour histograms of about ten regions, each a few shades of a colour near its photo's."""
    edges = np.array([-np.inf, 0.25, 0.5, 0.75, np.inf])
    while True:
        regions = _about_ten(rng)
        photo = rng.normal(0.45, 0.1) + rng.normal(0, 0.05, 3)
        colours = photo + rng.normal(0, 0.22, (regions, 1, 1)) + rng.normal(0, 0.06, (regions, 1, 3))
        shades = colours + rng.normal(0, 1, (regions, 8, 1)) * rng.uniform(0.02, 0.2, (regions, 1, 1))
        shades += rng.normal(0, 0.025, shades.shape)
        red, green, blue = np.diff(ndtr((edges - shades[..., None]) / 0.021)).transpose(2, 0, 1, 3)
        histograms = np.einsum("nsr,nsg,nsb->nrgb", red, green, blue).reshape(regions, 64) / 8
        yield Photo(histograms.astype(np.float32), _flat(regions))


def uniform_histograms(rng: Generator) -> Iterator[Photo]:
    while True:
        yield next(uniform(rng, _about_ten(rng), 64))


def uniform(rng: Generator, regions: int, dim: int) -> Iterator[Photo]:
    """The random data of thesis 5.1.2."""
    spans = _flat(regions)
    while True:
        yield Photo(rng.random((regions, dim), np.float32), spans)


def some_parts(rng: Generator, vectors: NDArray, spans: NDArray, parts: int) -> NDArray[np.float32]:
    """Regions of a photo that do not overlap, as a person might select them."""
    while True:
        chosen = rng.choice(len(spans), parts, replace=False)
        first, stop = np.sort(spans[chosen], axis=0).T
        if (stop[:-1] <= first[1:]).all():
            return vectors[chosen].astype(np.float32)
