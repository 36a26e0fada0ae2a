"""The Celery app that `celery -A rbir_site worker` finds."""

import os

from celery import Celery, signals
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

os.environ["DJANGO_SETTINGS_MODULE"] = "rbir_site.settings"
if not settings.BROKER_URL:
    raise ImproperlyConfigured("Set RBIR_BROKER_URL to use Celery, for example to redis://127.0.0.1:6379/0.")

app = Celery("rbir", broker=settings.BROKER_URL, include=["catalog.tasks", "search.shards.tasks"])
app.conf.update(
    task_default_queue="rbir",
    task_ignore_result=True,
    # A message only wakes a worker, so a busy one must leave it to an idle one.
    worker_prefetch_multiplier=1,
    task_acks_late=True,
    broker_connection_max_retries=None,
    worker_concurrency=settings.WORKERS or None,
)
app.set_default()


@signals.setup_logging.connect
def _keep_our_logging(**_: object) -> None:
    """While this signal has a receiver, Celery leaves the settings' LOGGING alone."""


@signals.worker_ready.connect
def _announce(**_: object) -> None:
    from rbir_site import logs

    logs.announce("worker")
