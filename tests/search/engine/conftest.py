import functools

import numpy as np
import pytest

from tests.search.engine.generators import KINDS, Clustered, Collection


@pytest.fixture(scope="session")
def collection_of(tmp_path_factory):
    """About 35 images of a kind, in several segments with tombstones."""

    @functools.cache
    def build(kind):
        rng = np.random.default_rng(list(KINDS).index(kind))
        collection = Collection(tmp_path_factory.mktemp("collection"), rng, kind, (1, 5, 37), (2, 20))
        oids = [0, 2**40, *rng.choice(np.arange(1, 500), 40, replace=False).tolist()]
        collection.change(rng, add=oids[:32])
        collection.change(rng, add=oids[29:], delete=oids[5:8])
        return collection

    return build


@pytest.fixture(scope="session")
def clustered(tmp_path_factory):
    return Clustered(tmp_path_factory.mktemp("clustered"), np.random.default_rng(0), 3000)
