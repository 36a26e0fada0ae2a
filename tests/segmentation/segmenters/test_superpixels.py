import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage import measure

from segmentation.segmenters.superpixels import label_means, superpixels


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 300), st.sampled_from([0, 5, 100]))
def test_superpixels_are_connected_and_numbered_without_gaps(height, width, wanted, noise):
    lab = noise * np.random.default_rng(0).random((3, height, width), np.float32)
    labels = superpixels(lab, wanted)
    assert labels.min() == 0
    assert len(np.unique(labels)) == labels.max() + 1 == measure.label(labels + 1, connectivity=1).max()


def test_no_superpixel_crosses_a_strong_edge():
    rows, columns = np.mgrid[:90, :120]
    disc = np.hypot(rows - 41, columns - 67) < 29
    labels = superpixels(np.stack([60 * disc] * 3).astype(np.float32), 100)
    assert not set(labels[disc]) & set(labels[~disc])


def test_means_are_of_colour_and_position():
    rng = np.random.default_rng(0)
    lab, labels = rng.random((3, 9, 7), np.float32), rng.integers(0, 4, (9, 7), np.int32)
    for label, means in enumerate(label_means(lab, labels, 4)):
        mask = labels == label
        assert_allclose(
            means, [*lab[:, mask].mean(axis=1), *np.argwhere(mask).mean(axis=0), mask.sum()], 1e-5
        )
