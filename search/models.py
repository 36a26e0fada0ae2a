import dataclasses
import io
import uuid
from typing import Any

import numpy as np
from django.conf import settings
from django.db import models

from catalog.models import Space
from search.normalisation import Normalisation


class Statistics(models.Model):
    """One fit of a space's normalisation. Each starts a build: the index files made with it."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="statistics")
    # Is in the name of the build's folder, so that files left by another MetaDB are never taken for ours.
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    variant = models.CharField(
        max_length=200, blank=True, help_text="Which of the space's indexes it is for."
    )
    log_position = models.BigIntegerField()
    images = models.PositiveIntegerField(help_text="In the collection at the time.")
    distinct = models.PositiveIntegerField(help_text="The same without near-duplicates, estimated.")
    provisional = models.BooleanField(default=False, help_text="Whether it was fitted in mid-import.")
    source = models.CharField(max_length=64, default="", help_text="Equal for fits that give equal builds.")
    arrays = models.BinaryField()

    class Meta:
        verbose_name_plural = "statistics"

    def __str__(self) -> str:
        return f"{self.space} from {self.images} images"

    @staticmethod
    def pack(normalisation: Normalisation) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, **vars(normalisation))
        return buffer.getvalue()

    def unpack(self) -> Normalisation:
        with np.load(io.BytesIO(self.arrays)) as arrays:
            stored = [arrays[field.name] for field in dataclasses.fields(Normalisation)]
        values: list[Any] = [array if array.ndim else array.item() for array in stored]
        return Normalisation(*values)


class ShardWorker(models.Model):
    """The heartbeat of a worker on one shard's queue."""

    name = models.CharField(max_length=300)  # HOST:PID
    queue = models.CharField(max_length=100)
    seen_at = models.DateTimeField()
    holdings = models.JSONField()  # [log position, images] of each complete build, by its statistics' key.
    trouble = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "queue"], name="one_report_per_queue")]

    def __str__(self) -> str:
        return f"{self.name} on {self.queue}"


class SavedSearch(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="saved_searches")
    name = models.CharField(max_length=200)
    query = models.JSONField()  # Its parts are geometry, never region numbers, which reindexing may change.
    region_parts = models.JSONField(default=list)  # Each [reference, part] that was regions, not painted.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "saved searches"

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    """Lets a program use the API as its owner. Its secret is stored only as a digest."""

    MAX_NAME = 100

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=MAX_NAME)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_token_per_name")]

    def __str__(self) -> str:
        return self.name
