"""Loads the kernels, or compiles them on a first run, so that no person's search waits for that."""

import tempfile

import numpy as np

from catalog.preset_names import get_preset
from search import engine
from search.engine.threads import run_together
from search.index import DynRegFile
from segmentation.features import FEATURES
from segmentation.jigsaw.settings import Jigsaw
from segmentation.scene import Scene


def warm_up(presets: list[str]) -> None:
    jigsaws = [get_preset(name).jigsaw for name in presets]
    with tempfile.TemporaryDirectory() as folder:
        index = DynRegFile.create(folder, dim=1, dtype="float16")
        index.add_many([0], [[[0.0]]])
        if not all(jigsaws):
            engine.nearest_images(index, [[0.0]], method="noa")  # The method that uses every kernel.
        if any(jigsaws):
            engine.nearest_rows(index, [0.0], 1)
            _rank_one_window()
    if any(FEATURES[use.feature].verifies for name in presets for use in get_preset(name).features):
        _locate_one_thing()


def _locate_one_thing() -> None:
    from segmentation.geometry.locating import Photo, locate
    from segmentation.geometry.thing import Thing

    grey = np.random.default_rng(0).integers(256, size=(48, 48), dtype=np.uint8)
    locate(Thing(grey, np.ones(grey.shape)), Photo(grey))


def _rank_one_window() -> None:
    from segmentation.jigsaw.idm import rank
    from segmentation.jigsaw.query import Roi

    roi = Roi(Scene(np.zeros((8, 8, 3), np.uint8)), np.ones((8, 8), np.float32), Jigsaw())
    blocks, box = np.zeros((32, 32, 3), np.float32), np.array([[0, 0, 1, 1]], np.float32)
    rank(roi, [blocks], np.zeros(1, np.int64), box, 0.04, run_together)
