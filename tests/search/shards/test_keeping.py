import pytest

from search.index import IndexDamaged
from search.shards.keeping import Keeper
from search.shards.layout import Shard


def test_a_worker_on_an_empty_metadb_keeps_its_files(data_dir):
    build = data_dir / "shards" / "shard-1-of-2" / "build"
    build.mkdir(parents=True)
    keeper = Keeper(Shard(1, 2))
    keeper._is_warm = True

    with pytest.raises(IndexDamaged, match="RBIR_DATABASE_URL"):
        keeper._follow()
    assert build.exists()
