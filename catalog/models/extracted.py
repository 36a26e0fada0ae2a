"""What is extracted from images: region maps and vectors."""

from typing import Self

import numpy as np
from django.db import models

from catalog.models.images import Image
from segmentation import ree, regions


class RegionMap(models.Model):
    image = models.ForeignKey(Image, models.CASCADE, related_name="region_maps")
    segmenter = models.CharField(max_length=40)
    version = models.PositiveIntegerField()
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    spans = models.BinaryField()  # The region tree: each region's range of leaves, as uint16 pairs.
    geometry = models.BinaryField()  # Each region's box, area and centroid, as seven float32.
    ree = models.BinaryField()  # The leaves, as REE1.0.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["image", "segmenter", "version"], name="one_map_per_segmenter")
        ]

    def __str__(self) -> str:
        return f"{self.segmenter} regions of image {self.image_id}"

    @classmethod
    def pack(cls, image: Image, region_map: regions.RegionMap, segmenter: str, version: int) -> Self:
        height, width = region_map.labels.shape
        return cls(
            image=image,
            segmenter=segmenter,
            version=version,
            width=width,
            height=height,
            spans=region_map.spans.astype("<u2").tobytes(),
            geometry=region_map.geometry().astype("<f4").tobytes(),
            ree=ree.encode(region_map.labels),
        )

    def unpack(self) -> regions.RegionMap:
        return regions.RegionMap(ree.decode(bytes(self.ree), self.width, self.height), self.span_array())

    def span_array(self) -> np.ndarray:
        return np.frombuffer(self.spans, "<u2").reshape(-1, 2)

    def geometry_array(self) -> np.ndarray:
        return np.frombuffer(self.geometry, "<f4").reshape(-1, 7)


class Space(models.Model):
    """The vectors that can be compared with each other: one feature over one segmenter's regions."""

    segmenter = models.CharField(max_length=40)
    segmenter_version = models.PositiveIntegerField()
    feature = models.CharField(max_length=200)
    feature_version = models.PositiveIntegerField()
    dtype = models.CharField(max_length=4)
    size = models.PositiveIntegerField()
    is_static = models.BooleanField(help_text="Whether every image has the same regions.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["segmenter", "segmenter_version", "feature", "feature_version"],
                name="one_space_per_version",
            )
        ]

    def __str__(self) -> str:
        return f"{self.segmenter}{self.segmenter_version}-{self.feature}{self.feature_version}"

    def pack(self, vectors: np.ndarray) -> bytes:
        """(regions, size) vectors, region by region: a floatvec, or after their count a dynfloatvec."""
        return (vectors if self.is_static else np.append(len(vectors), vectors)).astype(self.dtype).tobytes()

    def unpack(self, data: bytes | memoryview) -> np.ndarray:
        values = np.frombuffer(data, self.dtype)[0 if self.is_static else 1 :]
        return values.reshape(-1, self.size).astype(np.float32)

    def unpack_map(self, data: bytes | memoryview) -> np.ndarray:
        """A feature vector map, (rows, columns, size), which was packed row by row."""
        values = np.frombuffer(data, self.dtype)
        return values[1:].reshape(int(values[0]), -1, self.size)


class Vectors(models.Model):
    """An image's feature, region by region, before any normalisation."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="vectors")
    space = models.ForeignKey(Space, models.CASCADE, related_name="vectors", db_index=False)
    data = models.BinaryField()

    class Meta:
        verbose_name_plural = "vectors"
        constraints = [models.UniqueConstraint(fields=["space", "image"], name="one_row_per_space")]

    def __str__(self) -> str:
        return f"Vectors of image {self.image_id}"
