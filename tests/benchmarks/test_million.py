import signal
from argparse import Namespace

import numpy as np
import pytest

from benchmarks import million, synthetic
from search.engine import nearest_images


@pytest.fixture
def photos():
    trees = synthetic.clustered_trees(np.random.default_rng(0))
    return synthetic.Perturbed.of([next(trees) for _ in range(5)])


def test_it_refuses_at_once_without_the_space(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="1,000,000,000,000 images need"):
        million.run(Namespace(sets=[tmp_path], work=tmp_path, scale=1e6))
    assert (list(tmp_path.iterdir()), signal.getsignal(signal.SIGTERM)) == ([], handler)


def test_the_check_notices_a_missed_image(tmp_path, photos, monkeypatch):
    rng = np.random.default_rng(1)
    index, queries = synthetic.build(tmp_path, photos(rng), 100), photos.vectors[:2, :1]
    million.check_answers(index, queries)
    monkeypatch.setattr(
        million, "nearest_images", lambda index, part, k: nearest_images(index, part, k + 1)[1:]
    )
    with pytest.raises(AssertionError):
        million.check_answers(index, queries)


def test_an_interrupted_run_leaves_no_index(tmp_path, photos, monkeypatch):
    def interrupted(work, *arguments):
        work(*arguments)
        assert list(tmp_path.rglob("*.segment"))
        raise KeyboardInterrupt

    monkeypatch.setattr(million.footprint, "in_a_new_process", interrupted)
    with pytest.raises(KeyboardInterrupt):
        million.measure(tmp_path, photos, 50, {})
    assert not list(tmp_path.iterdir())
