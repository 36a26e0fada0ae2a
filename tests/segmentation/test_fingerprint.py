import numpy as np
from skimage import data

from segmentation.fingerprint import fingerprint, first_of_each_kind


def test_the_frames_of_a_burst_are_one_kind_and_other_photos_are_not():
    cat = data.chelsea()
    noisy = (0.8 * cat + np.random.default_rng(0).normal(20, 5, cat.shape)).clip(0, 255).astype(np.uint8)
    black, white = np.zeros((9, 9, 3), np.uint8), np.full((9, 9, 3), 255, np.uint8)
    photos = [data.coffee(), cat, noisy, data.astronaut(), cat[4:, 6:], black, white, black]
    assert first_of_each_kind([*map(fingerprint, photos)], 0.95).tolist() == [0, 1, 1, 3, 1, 5, 6, 5]
    assert first_of_each_kind([*map(fingerprint, photos)], 0.95, 2).tolist() == [0, 1, 1, -1, 1, -1, -1, -1]


def test_no_photos_are_no_kinds():
    assert first_of_each_kind([], 0.95).tolist() == []
