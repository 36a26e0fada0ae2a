import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from segmentation import ree

LABELS = np.array([[0, 0, 255], [255, 255, 1]], np.uint8)


def packed(*runs):
    return b"REE1.0" + b"".join(struct.pack("<iB", *run) for run in runs) + struct.pack("<i", -1)


def test_runs_go_on_across_rows():
    assert ree.encode(LABELS) == packed((2, 0), (3, 255), (1, 1))
    assert ree.runs_text(LABELS) == "2,0,3,255,1,1"


@settings(derandomize=True, deadline=None)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, 255])))
def test_decoding_undoes_encoding(labels):
    height, width = labels.shape
    assert_array_equal(ree.decode(ree.encode(labels), width, height), labels)


def test_every_truncation_is_refused():
    data = ree.encode(LABELS)
    for length in range(len(data)):
        with pytest.raises(ValueError, match="region map"):
            ree.decode(data[:length], 3, 2)


@pytest.mark.parametrize(
    "data",
    [
        packed((6, 0)).replace(b"1.0", b"2.0"),
        packed((6, 0)) + b"\0",
        packed(),
        packed((5, 0)),
        packed((7, 0), (-1, 0)),
        packed((6, 0), (0, 1)),
        packed((2**31 - 1, 0), (2**31 - 1, 1), (8, 2)),  # Adds up to 6 in 32 bits.
    ],
)
def test_malformed_data_is_refused(data):
    with pytest.raises(ValueError, match="region map"):
        ree.decode(data, 3, 2)


def test_a_region_past_255_is_refused():
    with pytest.raises(ValueError, match="0 to 255"):
        ree.encode(np.array([[256]]))


def test_a_few_bytes_cannot_stand_for_gigabytes():
    with pytest.raises(ValueError, match="at most 16,777,216 pixels"):
        ree.decode(b"REE1.0" + b"\0\0\0\x40\1" * 8 + b"\xff" * 4, 2**30, 8)
