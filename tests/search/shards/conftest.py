"""Real Celery workers on a real Redis, which read the test database. Each has a data folder of its own."""

from contextlib import ExitStack, contextmanager

import pytest
from django.db import connection

from search.models import ShardWorker
from search.shards import calls
from tests.programs import Installation, redis_server


class Cluster:
    def __init__(self, folder, redis, stack):
        self.folder, self.redis, self._stack = folder, redis, stack
        self.workers = {}

    def installation(self, name):
        url = f"sqlite:///{connection.settings_dict['NAME']}"
        if connection.vendor == "postgresql":
            url = "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**connection.settings_dict)
        (self.folder / name).mkdir(exist_ok=True)
        return Installation(self.folder / name, RBIR_DATABASE_URL=url, RBIR_BROKER_URL=self.redis.url)

    @contextmanager
    def worker(self, name, *queues, folder=None):
        with self.installation(folder or name).celery_worker("-Q", ",".join(queues), "-n", name) as process:
            yield process

    def start(self, name, *queues):
        self.workers[name] = self._stack.enter_context(self.worker(name, *queues))


@pytest.fixture(scope="module")
def cluster(django_db_setup, django_db_blocker, tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack.enter_context(redis_server()), stack)
        for number, name in enumerate(["one", "two", "three"], 1):
            cluster.start(name, f"shard-{number}-of-3")
        yield cluster
    with django_db_blocker.unblock():
        ShardWorker.objects.all().delete()


@pytest.fixture
def shards(cluster, data_dir, settings):
    settings.BROKER_URL, settings.SHARDS = cluster.redis.url, 3
    calls._suspected_until.clear()
    return cluster
