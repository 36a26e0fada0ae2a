import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search.shards import wire
from search.shards.layout import RANGE_IDS, Shard

ids = st.sets(st.integers(0, 300) | st.integers(0, 2**63 - 1))


@settings(derandomize=True, max_examples=50)
@given(ids)
def test_ids_cross_the_wire_unchanged(oids):
    assert wire.loads(wire.dumps(wire.Ids.of(oids))).tolist() == sorted(oids)


@settings(derandomize=True, max_examples=50)
@given(st.integers(1, 9), st.integers(0, 2000))
def test_shards_share_out_every_id_once_and_stay_even(of, images):
    shares = [Shard(number, of).own_ids(np.arange(images)) for number in range(1, of + 1)]
    assert sorted(np.concatenate(shares)) == list(range(images))
    assert np.ptp([len(share) for share in shares]) <= RANGE_IDS


@pytest.mark.parametrize("queue", ["shard-0-of-3", "shard-4-of-3", "shard-02-of-3", "shard-2", "rbir"])
def test_other_queues_name_no_shard(queue):
    assert Shard.of_queue(queue) is None
