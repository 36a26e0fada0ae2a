"""What one would write with NumPy, SciPy and FAISS instead of the engine, each in its fastest forms.

Images have ids from 0. A search takes a float32 (parts, dim) query and returns the distance of each hit
by its id.
"""

import functools
import heapq
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from threadpoolctl import ThreadpoolController

from search.engine.threads import THREADS
from search.index import DynRegFile

K = 20
Answer = dict[int, float]
Search = Callable[[NDArray[np.float32]], Answer]

_pool = ThreadPoolExecutor(THREADS)
_libraries = ThreadpoolController()


def describe_blas() -> str:
    blas = _libraries.select(user_api="blas").info()
    return "; ".join(
        f"{Path(its['filepath']).parent.name}: {its.get('architecture')}, {its['num_threads']} threads"
        for its in blas
    )


def _nearest(distances: NDArray) -> Answer:
    best = np.argpartition(distances, K)[:K]
    return dict(zip(best.tolist(), distances[best].tolist(), strict=True))


def erase(index: DynRegFile) -> Search:
    """Algorithm 3.3 from one matrix product and SciPy's assignment solver."""
    images = [entry.vectors for entry in index]
    vectors, regions = np.concatenate(images), np.array([len(its) for its in images])
    squared_norms = np.einsum("rd,rd->r", vectors, vectors)[:, None]
    starts = regions.cumsum() - regions
    rows = [
        slice(start, start + count) for start, count in zip(starts.tolist(), regions.tolist(), strict=True)
    ]

    def search(query: NDArray[np.float32]) -> Answer:
        distances = vectors @ (-2 * query.T)
        distances += squared_norms
        distances += (query * query).sum(axis=1)
        distances = np.sqrt(np.maximum(distances, 0, out=distances), dtype=np.float64)
        # Summing all images' costs at once leaves only the solver in the loop.
        matched, parts = zip(*[linear_sum_assignment(distances[its]) for its in rows], strict=True)
        pairs = np.minimum(regions, len(query))
        costs = distances[np.concatenate(matched) + starts.repeat(pairs), np.concatenate(parts)]
        return _nearest(np.add.reduceat(costs, pairs.cumsum() - pairs) / pairs)

    return search


class Trees:
    """An index's vectors in memory as float32. All its images have the same number of regions."""

    def __init__(self, index: DynRegFile) -> None:
        shape = (len(index), *next(iter(index)).vectors.shape)
        self.vectors, self.spans = np.empty(shape, np.float32), np.empty((*shape[:2], 2), np.int64)
        for oid, vectors, spans, _ in index:
            self.vectors[oid], self.spans[oid] = vectors, spans
        self.squared_norms = np.einsum("ird,ird->ir", self.vectors, self.vectors)
        marks = np.linspace(0, len(index), THREADS + 1, dtype=int)
        self.shares = [slice(marks[n], marks[n + 1]) for n in range(THREADS)]

    def numpy_searches(self) -> list[Search]:
        return [functools.partial(self._search, way) for way in (self._one_product, self._small_products)]

    def _one_product(self, query: NDArray) -> NDArray:
        products = query @ self.vectors.reshape(-1, query.shape[1]).T
        return self._least(products.reshape(len(query), *self.squared_norms.shape), slice(None))

    def _small_products(self, query: NDArray) -> NDArray:
        """One product an image, on threads of our own. BLAS does these without repacking the vectors."""

        def least(share: slice) -> NDArray:
            return self._least((query @ self.vectors[share].transpose(0, 2, 1)).transpose(1, 0, 2), share)

        with _libraries.limit(limits=1):
            return np.hstack(list(_pool.map(least, self.shares)))

    def _least(self, products: NDArray, share: slice) -> NDArray:
        products += self.squared_norms[share]
        starts = np.arange(0, products[0].size, products.shape[2])
        return np.minimum.reduceat(products.reshape(len(products), -1), starts, axis=1)

    def _search(self, least: Callable[[NDArray], NDArray], query: NDArray[np.float32]) -> Answer:
        """Bound each image by its parts' nearest regions, and match images until no bound can win."""
        squares = least(-2 * query) + (query * query).sum(axis=1)[:, None]
        bounds = np.sqrt(np.maximum(squares, 0)).mean(axis=0)
        if len(query) == 1:
            return _nearest(bounds)
        best: list[tuple[float, int]] = [(-np.inf, -1)] * K
        for oid in np.argsort(bounds):
            if bounds[oid] > -best[0][0]:
                break
            heapq.heappushpop(best, (-self._match_three(query, oid), int(oid)))
        return {oid: -distance for distance, oid in best}

    def _match_three(self, query: NDArray, oid: int) -> float:
        """Try every triple of regions."""
        a, b, c = np.linalg.norm(query[:, None] - self.vectors[oid], axis=2)
        first, stop = self.spans[oid].T
        overlap = np.where((first[:, None] < stop) & (first < stop[:, None]), np.float32(np.inf), 0)
        return float(((a[:, None] + b + overlap)[:, :, None] + (overlap + c)[:, None] + overlap).min()) / 3

    def faiss_searches(self) -> list[Search]:
        """FAISS shares out queries and not vectors, so each thread gets an ``IndexFlat`` of its own.

        It finds each part's nearest regions and no matching. With several parts it is timed all the
        same, as the least that a search through it could take, and answers for the first part.
        """
        _, regions, dim = self.vectors.shape
        shards = [faiss.IndexFlatL2(dim) for _ in self.shares]
        for shard, share in zip(shards, self.shares, strict=True):
            shard.add(self.vectors[share].reshape(-1, dim))

        def search(with_blas: bool, query: NDArray[np.float32]) -> Answer:
            def nearest(number: int) -> tuple[NDArray, NDArray]:
                faiss.omp_set_num_threads(1)
                squares, rows = shards[number].search(query, K * regions)
                return squares[0], rows[0] // regions + self.shares[number].start

            faiss.cvar.distance_compute_blas_threshold = 0 if with_blas else 2**30
            with _libraries.limit(limits=1):
                squares, oids = map(np.concatenate, zip(*_pool.map(nearest, range(THREADS)), strict=True))
            distances = np.full(len(self.vectors), np.inf)
            np.minimum.at(distances, oids, np.sqrt(squares))
            return _nearest(distances)

        return [functools.partial(search, with_blas) for with_blas in (False, True)]
