"""Images, and what they are found by."""

import unicodedata
from typing import Self

from django.db import models

from catalog.models.files import File


class ImageQuerySet(models.QuerySet["Image"]):
    def visible(self) -> Self:
        return self.filter(file__isnull=False)

    def hidden(self) -> Self:
        return self.filter(file=None)


class Image(models.Model):
    """One page of one content, however many files hold it."""

    content_hash = models.CharField(max_length=64)
    page = models.PositiveIntegerField(default=0)
    width = models.PositiveIntegerField()  # Of the original, upright.
    height = models.PositiveIntegerField()
    fingerprint = models.BinaryField()  # A tiny thumbnail, to find near-duplicates by.
    taken_at = models.DateTimeField(null=True, db_index=True, help_text="As the camera's clock showed it.")
    embedded_keywords = models.JSONField(default=list)
    # The file that names it. While all its files are missing there is none, and the image is hidden.
    file = models.ForeignKey(File, models.SET_NULL, null=True, related_name="images")
    # A removed image is hidden too, and is never extracted, though its files stay.
    removed_at = models.DateTimeField(null=True)
    # All that was made from a removed image has gone. The row stays, to keep its files out of the index.
    purged = models.BooleanField(default=False)

    objects = ImageQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["content_hash", "page"], name="one_image_per_page")]
        indexes = [
            models.Index(
                fields=["removed_at"], condition=models.Q(removed_at__isnull=False), name="removed_images"
            )
        ]

    def __str__(self) -> str:
        name = self.file.name if self.file else f"Image {self.pk}"
        return f"{name}, page {self.page + 1}" if self.page else name


class Tag(models.Model):
    MAX_LENGTH = 60

    name = models.CharField(max_length=MAX_LENGTH)
    key = models.BinaryField(unique=True)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def key_of(name: str) -> bytes:
        """Names that differ only in case, spacing or normal form are one tag."""
        return " ".join(unicodedata.normalize("NFD", name).casefold().split()).encode(errors="replace")


class TaggingQuerySet(models.QuerySet["Tagging"]):
    def visible(self) -> Self:
        """All less those of hidden images, since a join would visit every image."""
        return self.exclude(image__in=Image.objects.hidden())


class Tagging(models.Model):
    tag = models.ForeignKey(Tag, models.CASCADE, related_name="taggings", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="taggings")

    objects = TaggingQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tag", "image"], name="one_tagging_per_image")]

    def __str__(self) -> str:
        return f"Tag {self.tag_id} on image {self.image_id}"


class Keyword(models.Model):
    """A word that a visible image is found by. Derived: see `catalog.lookups`."""

    word = models.BinaryField()
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["word", "image"], name="images_by_word")]

    def __str__(self) -> str:
        return bytes(self.word).decode()


class Placement(models.Model):
    """A folder that holds a visible image, at any depth. Derived: see `catalog.lookups`."""

    parent = models.BinaryField()  # A digest of the path above the folder.
    name = models.BinaryField()
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["parent", "name", "image"], name="images_by_folder")]

    def __str__(self) -> str:
        return bytes(self.name).decode()
