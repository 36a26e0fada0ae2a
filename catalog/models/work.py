"""The job queue, its workers, and the change log."""

from django.db import models
from django.utils import timezone

from catalog.models.extracted import Space
from catalog.models.files import File


class Job(models.Model):
    """A file that waits to be indexed. The row goes when the work is committed."""

    class Priority(models.IntegerChoices):
        UPLOAD = 1
        IMPORT = 2
        REINDEX = 3
        LAST_TRY = 4

    file = models.OneToOneField(File, models.CASCADE, primary_key=True)
    priority = models.PositiveSmallIntegerField(choices=Priority)
    force = models.BooleanField(default=False, help_text="Extract even what is already stored.")
    preset = models.TextField(blank=True, help_text="What is forced. With none, everything is.")
    attempts = models.PositiveSmallIntegerField(default=0)
    holder = models.CharField(max_length=300, blank=True, db_index=True)
    free_at = models.DateTimeField(default=timezone.now, db_index=True)  # When the lease or pause ends.
    pause = models.TextField(blank=True, help_text="Why the job was put off.")

    class Meta:
        indexes = [
            models.Index(fields=["priority", "attempts", "file"], name="jobs_in_order"),
            models.Index(fields=["file"], condition=~models.Q(pause=""), name="paused_jobs"),
        ]

    def __str__(self) -> str:
        return f"Index file {self.file_id}"


class Backlog(models.Model):
    """Files that are to be reindexed and have no jobs yet. Workers turn one row at a time into jobs."""

    size = models.PositiveIntegerField()
    preset = models.TextField(blank=True)
    file_ids = models.JSONField()

    def __str__(self) -> str:
        return f"Reindex {self.size} files"


class Batch(models.Model):
    """A batch that was committed lately, kept to tell the rate."""

    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(db_index=True)
    files = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Batch of {self.files} files"


class Worker(models.Model):
    """A worker process's heartbeat."""

    class Driver(models.TextChoices):
        LOCAL = "local"
        CELERY = "celery"

    name = models.CharField(max_length=300, primary_key=True)  # HOST:PID, as on its leases.
    driver = models.CharField(max_length=10, choices=Driver)
    seen_at = models.DateTimeField()
    fault = models.TextField(blank=True, help_text="Why it takes no jobs.")
    # The ids of the libraries that it could not work on, and leaves to other workers for a while.
    shunned = models.JSONField(default=list)
    shunned_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Change(models.Model):
    """The change log, compacted: the number of the latest change to an image in a space."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="changes", db_index=False)
    image_id = models.BigIntegerField()  # No foreign key: a deletion is a change too.
    number = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "image_id"], name="one_change_per_image")]
        indexes = [models.Index(fields=["space", "number"], name="changes_in_order")]

    def __str__(self) -> str:
        return f"Change {self.number}"


class Counter(models.Model):
    """The one row that log numbers come from. PostgreSQL commits sequence ids out of order."""

    number = models.BigIntegerField(default=0)
    paused = models.BooleanField(default=False)  # Whether an admin has paused indexing.
    media_mark = models.CharField(max_length=32, blank=True)  # See `catalog.media`.

    def __str__(self) -> str:
        return str(self.number)

    @classmethod
    def row(cls) -> "Counter":
        return cls.objects.get_or_create(pk=1)[0]
