"""A plan's features. Terms with one index, metric and weighting stack their parts, to be read once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.engine.combiners import power_of_two_above
from search.engine.metrics import L2, METRICS
from search.engine.plan import Term
from search.index import DynRegFile
from search.index.codes import check_values
from search.index.snapshot import Snapshot

# `source` numbers the feature's index, and its parts are the rows of `Problem.queries` from `first_part`
# on. It is `euclidean` if it is L2 with equal weights, which integer dot products can bound.
FEATURE = np.dtype([(name, np.int64) for name in ("source", "metric", "euclidean", "first_part", "parts")])
_MAX_SCALE = 1e200  # Sums of distances must stay finite.


class Place(NamedTuple):
    """Where a term went."""

    source: int
    feature: int
    offset: int  # Among the feature's parts.
    parts: int
    scale: float  # The term's own, times what was taken out of its dimension weights.


class _Feature(NamedTuple):
    number: int
    source: int
    metric: int
    weights: NDArray[np.float64] | None  # At most 1.
    stack: list[NDArray[np.float64]]


class Features:
    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        self._sources: dict[DynRegFile, int] = {}
        self._features: dict[tuple, _Feature] = {}

    def add(self, term: Term) -> Place:
        source = self._source(term.index)
        dim = self.snapshots[source].manifest.dim
        vectors, (weights, scale) = _checked_query(term, dim), _checked_weights(term, dim)
        key = source, term.metric, None if weights is None else weights.tobytes()
        new = _Feature(len(self._features), source, METRICS[term.metric], weights, [])
        feature = self._features.setdefault(key, new)
        offset = sum(map(len, feature.stack))
        feature.stack.append(vectors)
        return Place(source, feature.number, offset, len(vectors), scale)

    def _source(self, index: DynRegFile) -> int:
        for known, source in self._sources.items():
            if known is index or known.folder == index.folder:
                return source
        self._sources[index] = len(self.snapshots)
        self.snapshots.append(index.snapshot())
        return self._sources[index]

    def arrays(self) -> tuple[NDArray[np.void], NDArray[np.float64], NDArray[np.float64]]:
        """One FEATURE for each, all their parts, and their dimension weights, padded with zeros."""
        features = self._features.values()
        dim = max(snapshot.manifest.dim for snapshot in self.snapshots)
        queries = np.zeros((sum(len(vectors) for feature in features for vectors in feature.stack), dim))
        dim_weights, records, part = np.ones((len(features), dim)), [], 0
        for number, source, metric, weights, stack in features:
            first_part = part
            for vectors in stack:
                queries[part : part + len(vectors), : vectors.shape[1]] = vectors
                part += len(vectors)
            if weights is not None:
                dim_weights[number, : len(weights)] = weights
            records.append((source, metric, metric == L2 and weights is None, first_part, part - first_part))
        return np.array(records, FEATURE), queries, dim_weights

    def work_an_image(self) -> int:
        """How many products of a part's dimension and a region's an average image takes."""
        regions = [snapshot.mean_regions for snapshot in self.snapshots]
        features = self._features.values()
        return sum(
            regions[feature.source] * vectors.size for feature in features for vectors in feature.stack
        )


def _checked_query(term: Term, dim: int) -> NDArray[np.float64]:
    vectors = np.asarray(term.vectors, np.float64)
    if vectors.ndim != 2 or vectors.shape[1] != dim or not len(vectors):
        raise ValueError(f"the query must have the shape (parts, {dim}) and a part, not {vectors.shape}")
    check_values(vectors, "the query's vectors")
    return vectors


def _checked_weights(term: Term, dim: int) -> tuple[NDArray[np.float64] | None, float]:
    """The dimension weights with their size moved into the scale, or None if they are all the same."""
    weights, largest, unit = None, 1.0, 1.0
    if term.dim_weights is not None:
        given = np.asarray(term.dim_weights, np.float64)
        if given.shape != (dim,) or not (given >= 0).all() or not np.isfinite(given).all():
            raise ValueError(f"dim_weights must be {dim} numbers, finite and not negative")
        largest = unit = float(given.max())
        if given.min() < largest:
            unit = power_of_two_above(largest)
            weights = given / unit
    if float(term.scale) * largest > _MAX_SCALE:
        raise ValueError(f"the scale times the largest dimension weight must stay within {_MAX_SCALE:g}")
    return weights, float(term.scale) * unit
