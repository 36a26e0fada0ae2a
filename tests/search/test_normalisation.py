import numpy as np
import pytest

from search.normalisation import FITS, LEAST_IMAGES_FOR_NEIGHBOURS, fit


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


def kinds_in_poses(count):
    """Images of three regions. Twenty kinds differ along 8 axes, and 24 more hold each region's pose."""
    rng = np.random.default_rng(3)
    kinds, centres = rng.integers(20, size=(count, 3)), rng.normal(size=(20, 8))
    poses = 0.6 * rng.normal(size=(count, 3, 24))
    return list(np.concatenate([centres[kinds], poses], axis=2).astype(np.float32)), kinds.ravel()


def test_whitening_by_neighbours_brings_regions_of_one_kind_together():
    sample, kinds = kinds_in_poses(300)

    def precision(**options):
        rows = fit(sample, "whiten", **options).apply(np.concatenate(sample))
        return np.mean(kinds[np.argsort(-rows @ rows.T)[:, 1:31]] == kinds[:, None])

    assert precision(by_neighbours=True) > precision() + 0.1


def test_a_small_collection_learns_nothing_from_neighbours():
    sample, _ = kinds_in_poses(LEAST_IMAGES_FOR_NEIGHBOURS - 1)
    assert np.array_equal(fit(sample, "whiten", by_neighbours=True).matrix, fit(sample, "whiten").matrix)


def test_identical_images_have_neighbours_that_do_no_harm():
    normalisation = fit([np.ones((3, 8), np.float32)] * 100, "whiten", by_neighbours=True)
    assert np.isfinite(normalisation.apply(np.eye(8, dtype=np.float32))).all()
