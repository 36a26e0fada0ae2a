import numpy as np
from skimage import data

from segmentation.scene import Scene
from segmentation.segmenters.felzenszwalb import segment


def test_two_things_of_one_colour_are_two_regions():
    pixels = np.full((90, 150, 3), (0, 0, 200), np.uint8)
    pixels[25:65, 15:55] = pixels[25:65, 95:135] = (220, 0, 0)
    labels = segment(Scene(pixels), None).labels

    inside = [np.unique(part) for part in (labels[28:62, 18:52], labels[28:62, 98:132], labels[:20])]
    assert len(np.concatenate(inside)) == len(np.unique(inside)) == 3


def test_a_photo_comes_out_near_the_wanted_count():
    scene = Scene(data.astronaut()[::2, ::2])
    for wanted in (8, 16, 64):
        assert wanted / 2 <= segment(scene, wanted).n_leaves <= wanted * 2


def test_a_mosaic_of_more_tiles_than_a_map_holds_still_fits():
    tiles = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)
    assert 64 < segment(Scene(tiles.repeat(10, 0).repeat(10, 1)), 256).n_leaves <= 256
