"""Search that is split over Celery workers (thesis 3.5). docs/shards.md describes it."""
