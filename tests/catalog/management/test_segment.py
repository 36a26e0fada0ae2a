import numpy as np
import PIL.Image
import pytest
from django.core.management import CommandError, call_command

from segmentation import ree


def segment(*arguments):
    call_command("segment", *map(str, arguments))


def test_segment_writes_three_files_that_agree(photos, tmp_path):
    segment(photos / "coffee.png", "--out", tmp_path / "out", "--regions", 5)
    labels = np.asarray(PIL.Image.open(tmp_path / "out" / "coffee.labels.png"))
    height, width = labels.shape
    assert np.unique(labels).tolist() == [0, 1, 2, 3, 4]
    assert (ree.decode((tmp_path / "out" / "coffee.ree").read_bytes(), width, height) == labels).all()
    assert PIL.Image.open(tmp_path / "out" / "coffee.edges.jpg").size == (width, height)


def test_segment_lets_no_result_replace_another_or_an_input(photos):
    with pytest.raises(CommandError, match="share a name"):
        segment(photos / "a.png", photos / "trip" / "a.jpg", "--out", photos)
    with pytest.raises(CommandError, match="overwritten"):
        segment(photos / "a.png", photos / "a.edges.jpg", "--out", photos)
