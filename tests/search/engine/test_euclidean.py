import numpy as np
import pytest
from scipy.spatial.distance import cdist

from search.engine import Plan, Reference, Term
from search.engine.distances import LOWER, UPPER
from search.engine.dots import TILE
from search.engine.euclidean import bound_distances, new_coded_query
from search.engine.problem import lay_out
from search.index import DynRegFile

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


def bound_matrices(folder, vectors, query, fine):
    index = DynRegFile.create(folder, vectors.shape[1])
    index.add_many([1], [vectors])
    problem, _ = lay_out(Plan((Reference((Term(index, query),)),)))
    coded, rows = new_coded_query(*query.shape), len(vectors)
    for side in (LOWER, UPPER):
        block = np.empty((len(query) + TILE, rows + 32), np.float32)
        bound_distances(
            problem.segments[0], problem.terms[0], problem.queries, coded, 0, rows, fine, side, block
        )
        yield block[: len(query), :rows]


@pytest.mark.parametrize("fine", [False, True])
@pytest.mark.parametrize("dim", [1, 2, 13, 384])
@pytest.mark.parametrize("kind", KINDS)
def test_the_true_distance_lies_between_the_bounds(tmp_path, kind, dim, fine):
    rng = np.random.default_rng(dim)
    vectors = KINDS[kind](rng, (500, dim)).astype(np.float32)
    query = np.concatenate([KINDS[kind](rng, (13, dim)), vectors[:12], np.float64(vectors[:12]) * (1 - 1e-6)])

    lower, upper = bound_matrices(tmp_path, vectors, query, fine)

    distances = cdist(query, vectors)
    assert (lower <= distances).all()
    assert (distances <= upper).all()


@pytest.mark.parametrize(("fine", "width"), [(False, 0.14), (True, 0.03)])
def test_the_bounds_are_tight(tmp_path, fine, width):
    vectors = np.random.default_rng(0).normal(loc=50, size=(303, 384)).astype(np.float32)

    lower, upper = bound_matrices(tmp_path, vectors[3:], vectors[:3], fine)

    assert np.mean((upper - lower) / cdist(vectors[:3], vectors[3:])) < width
