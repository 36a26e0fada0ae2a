import numpy as np
import pytest

from search.normalisation import fit, without_near_duplicates


def images(rng, count, scales):
    return list((3 + rng.normal(size=(count, 10, len(scales))) * scales).astype(np.float32))


def test_axes_are_divided_by_the_fourth_root_of_their_variance():
    normalisation = fit(images(np.random.default_rng(0), 20_000, [4, 1]))
    [[wide, narrow]] = normalisation.apply(np.float32([[4, 4]]))
    assert narrow / wide == pytest.approx(16**0.25, rel=0.02)
    assert np.hypot(wide, narrow) == pytest.approx(1)


@pytest.mark.parametrize("vectors", [np.ones((1, 8)), np.zeros((3, 8)), np.eye(8)])
def test_one_image_is_enough(vectors):
    normalisation = fit([vectors.astype(np.float32)])
    assert np.isfinite(normalisation.apply(np.eye(8, dtype=np.float32))).all()
    assert normalisation.mean_distance > 1


def test_a_burst_counts_once():
    rng = np.random.default_rng(1)
    distinct = list(rng.normal(size=(30, 5, 64)).astype(np.float32))
    burst = list(distinct[0] + 0.05 * rng.normal(size=(200, 5, 64)).astype(np.float32))
    kept, looked_at = without_near_duplicates(burst + distinct, limit=100)
    assert (len(kept), looked_at) == (30, 230)
    assert len(without_near_duplicates(distinct, limit=7)[0]) == 7
