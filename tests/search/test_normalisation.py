import numpy as np
import pytest

from search.normalisation import FITS, fit


def images(rng, count, scales):
    return list((3 + rng.normal(size=(count, 10, len(scales))) * scales).astype(np.float32))


def test_axes_are_divided_by_the_fourth_root_of_their_variance():
    normalisation = fit(images(np.random.default_rng(0), 20_000, [4, 1]), "whiten")
    [[wide, narrow]] = normalisation.apply(np.float32([[4, 4]]))
    assert narrow / wide == pytest.approx(16**0.25, rel=0.02)
    assert np.hypot(wide, narrow) == pytest.approx(1)


def test_gauss_normalisation_standardises_and_drops_a_constant_dimension():
    sample = images(np.random.default_rng(1), 50, [100, 0.01, 0])
    result = fit(sample, "gauss").apply(np.concatenate(sample))
    assert result.mean(axis=0) == pytest.approx([0, 0, 0], abs=1e-3)
    assert result.std(axis=0) == pytest.approx([1, 1, 0], abs=1e-3)


def test_the_mean_distance_follows_the_metric_and_the_weights():
    normalisation = fit(images(np.random.default_rng(2), 500, [1, 1]), "none")
    gap = 2 / np.pi**0.5  # The mean distance between two standard normal values.
    assert normalisation.mean_distance("l1") == pytest.approx(2 * gap, rel=0.1)
    assert normalisation.mean_distance("l2", np.array([3, 0])) == pytest.approx(3 * gap, rel=0.1)


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("vectors", [np.ones((1, 8)), np.zeros((3, 8)), np.eye(8)])
def test_one_image_is_enough(vectors, kind):
    normalisation = fit([vectors.astype(np.float32)], kind)
    assert np.isfinite(normalisation.apply(np.eye(8, dtype=np.float32))).all()
    assert normalisation.mean_distance() > 0


def test_smoothing_leans_towards_the_axes_along_which_the_collection_varies():
    sample = images(np.random.default_rng(3), 2_000, [4, 1])
    [[wide, narrow]] = fit(sample, "none", smooth=True).smooth(np.float32([[1, 1]]))
    assert wide / narrow == pytest.approx(((32 / 17 + 0.05) / (2 / 17 + 0.05)) ** 0.5, rel=0.05)
    assert np.hypot(wide, narrow) == pytest.approx(1)
