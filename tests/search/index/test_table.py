import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from search.engine import nearest_images
from search.index import DynRegFile


def images_of(snapshot):
    live = np.flatnonzero(snapshot.live)
    return {entry.oid: entry.vectors.tolist() for entry in map(snapshot.entry, live)}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3), st.booleans()), max_size=16))
def test_snapshots_that_share_a_table_keep_their_own_images(tmp_path_factory, changes):
    index = DynRegFile.create(tmp_path_factory.mktemp("index"), 1, overflow=2)
    expected, held = {}, []
    for number, (oid, regions, hold) in enumerate(changes):
        if regions:
            expected[oid] = [[float(number)]] * regions
            index.add_many([oid], [expected[oid]])
        else:
            expected.pop(oid, None)
            index.delete([oid])
        assert images_of(index.snapshot()) == expected
        assert [oid for oid in range(10) if oid in index] == sorted(expected)
        assert sorted(hit.oid for hit in nearest_images(index, [[0]])) == sorted(expected)
        if hold:
            held.append((index.snapshot(), dict(expected)))
    for snapshot, its in held:
        assert images_of(snapshot) == its


def test_changes_leave_the_table_of_the_other_images_in_place(tmp_path):
    index = DynRegFile.create(tmp_path, 2)
    index.add_many(range(1000), np.ones((1000, 3, 2)))
    table = index.snapshot().images[:1000]
    for oid in range(1000, 1010):  # The eighth merges the overflow.
        index.add(oid, np.zeros((2, 2)))
        index.delete([oid - 1000])
        assert nearest_images(index, [[0, 0]], k=1)[0].oid == 1000
        assert np.shares_memory(index.snapshot().images, table)
