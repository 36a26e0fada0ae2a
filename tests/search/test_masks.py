import base64
import io

import numpy as np
import PIL.Image
import pytest

from search.masks import part_weights
from search.query import Part, QueryError


def encoded(pixels, encode=base64.b64encode):
    buffer = io.BytesIO()
    PIL.Image.fromarray(np.asarray(pixels, np.uint8)).save(buffer, "PNG")
    return encode(buffer.getvalue()).decode()


def test_a_polygon_covers_its_area():
    weights = part_weights(Part(polygon=[(0, 0), (1, 0), (0, 1)]), (60, 80))
    assert weights.mean() == pytest.approx(0.5, abs=0.01)
    assert (weights[5, 5], weights[55, 75]) == (1, 0)


def test_grey_values_are_weights_in_either_base64_alphabet_and_from_a_file(tmp_path):
    grey = np.random.default_rng(0).integers(0, 101, (30, 40))
    (tmp_path / "mask.png").write_bytes(base64.b64decode(encoded(grey)))
    for part in [
        Part(mask=encoded(grey)),
        Part(mask=encoded(grey, base64.urlsafe_b64encode).rstrip("=")),
        Part(mask_file=str(tmp_path / "mask.png")),
    ]:
        assert part_weights(part, (30, 40)) == pytest.approx(grey / 100, abs=1e-4)


def test_what_is_transparent_is_not_selected():
    white_on_nothing = [[[255, 255, 255, 255], [255, 255, 255, 0]]]
    assert part_weights(Part(mask=encoded(white_on_nothing)), (1, 4)).tolist() == [[1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (Part(mask=encoded(np.zeros((3, 4)))), "empty"),
        (Part(mask=encoded(np.ones((4, 3)))), "portrait"),
        (Part(mask="bm90IGFuIGltYWdl"), "not a JPEG"),
        (Part(mask=encoded(np.ones((1500, 2000)))), "Shrink it"),
        (Part(mask="é"), "Cannot read the mask"),
        (Part(mask_file="no such mask.png"), "No such file"),
    ],
)
def test_a_bad_mask_names_its_cause(part, cause):
    with pytest.raises(QueryError, match=cause):
        part_weights(part, (30, 40))
