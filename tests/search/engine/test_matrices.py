import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from search.engine import METRICS, Plan, Reference, Term
from search.engine.matrices import bound_feature
from search.engine.problem import Layout
from search.engine.scratch import new_scratch
from search.index import DynRegFile
from search.matching.matchers import LOWER, UPPER

SCIPY_METRICS = {"l1": "cityblock", "l2": "euclidean", "linf": "chebyshev"}
KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "far from the origin": lambda rng, shape: 1e5 + rng.normal(size=shape),
    "tiny": lambda rng, shape: 1e-21 * rng.normal(size=shape),
    "huge": lambda rng, shape: 1e15 * rng.uniform(-1, 1, shape),
    "rows of any size": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-30, 14, (shape[0], 1))
    ),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "sparse": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.1),
    "coded without error": lambda rng, shape: rng.integers(0, 2, shape) * 127.0 * 15,
    "constant": lambda rng, shape: np.ones(shape) * rng.integers(0, 9, (shape[0], 1)) / 7,
}


def bound_matrices(index, query, fine, **options):
    layout = Layout(Plan((Reference((Term(index, query, **options),)),)))
    problem, rows = layout.problem, layout.problem.most_regions
    for side in (LOWER, UPPER):
        scratch = new_scratch(problem)
        bound_feature(problem, 0, 0, 0, rows, fine, side, scratch)
        yield scratch.block[: len(query), :rows] * problem.terms["scale"][0]


def one_image(folder, vectors):
    index = DynRegFile.create(folder, vectors.shape[1])
    index.add_many([1], [vectors])
    return index


@pytest.mark.parametrize("dim", [1, 2, 13, 384])
@pytest.mark.parametrize("kind", KINDS)
def test_the_true_distance_lies_between_the_bounds(tmp_path, kind, dim):
    rng = np.random.default_rng(dim)
    vectors = KINDS[kind](rng, (500, dim)).astype(np.float32)
    query = np.concatenate([KINDS[kind](rng, (13, dim)), vectors[:12], np.float64(vectors[:12]) * (1 - 1e-6)])
    index = one_image(tmp_path, vectors)
    # Powers of two, so that the oracle's products are exact.
    uneven = 2.0 ** rng.integers(-40, 4, dim) * (rng.random(dim) < 0.8)

    for metric, weights, fine in itertools.product(METRICS, [np.ones(dim), uneven], [False, True]):
        lower, upper = bound_matrices(index, query, fine, metric=metric, dim_weights=weights)

        distances = cdist(query * weights, vectors * weights, SCIPY_METRICS[metric])
        assert (lower <= distances).all()
        assert (distances <= upper).all()


@pytest.mark.parametrize(
    ("metric", "weighted", "fine", "width"),
    [
        ("l2", False, False, 0.14),
        *((metric, weighted, True, 0.03) for metric in METRICS for weighted in (False, True)),
    ],
)
def test_the_bounds_are_tight(tmp_path, metric, weighted, fine, width):
    rng = np.random.default_rng(0)
    vectors = rng.normal(loc=50, size=(303, 384)).astype(np.float32)
    weights = rng.random(384) if weighted else np.ones(384)

    index = one_image(tmp_path, vectors[3:])
    lower, upper = bound_matrices(index, vectors[:3], fine, metric=metric, dim_weights=weights)

    distances = cdist(vectors[:3] * weights, vectors[3:] * weights, SCIPY_METRICS[metric])
    assert np.mean((upper - lower) / distances) < width


def test_a_query_far_outside_the_collection_has_tight_bounds(tmp_path):
    rng = np.random.default_rng(1)
    vectors, query = rng.normal(size=(300, 384)).astype(np.float32), 300 * rng.random((3, 384))

    lower, upper = bound_matrices(one_image(tmp_path, vectors), query, fine=True)

    distances = cdist(query, vectors)
    assert (lower <= distances).all()
    assert (distances <= upper).all()
    assert np.mean(upper - lower) < distances.std(axis=1).min()
