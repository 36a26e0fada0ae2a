"""Region maps, flat or with a tree of overlapping regions above them (thesis 4.3, 7.1, 7.2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

MAX_LEAVES = 256  # REE1.0 has one byte for a region.


@dataclass(frozen=True, eq=False)
class RegionMap:
    """Which pixel lies in which regions.

    Attributes
    ----------
    labels : uint8 ndarray of shape (H, W)
        The leaves, numbered 0..L-1 in depth-first order. None is empty.
    spans : uint16 ndarray of shape (R, 2)
        Region r covers the leaves ``spans[r, 0] <= leaf < spans[r, 1]``, so two regions overlap
        exactly when their spans do. The leaves come first, then any inner nodes in the order in which
        they were merged, with the root last.
    """

    labels: NDArray[np.uint8]
    spans: NDArray[np.uint16]

    @classmethod
    def flat(cls, labels: NDArray[np.integer]) -> Self:
        """A map of leaves only, from labels that are numbered without gaps."""
        return cls.from_merges(labels, [])

    @classmethod
    def from_merges(cls, labels: NDArray[np.integer], merges: Sequence[Sequence[int]]) -> Self:
        """A map from leaves 0..L-1 in any order, and the pairs of regions that form regions L, L+1..."""
        n_leaves = int(labels.max()) + 1
        if n_leaves > MAX_LEAVES:
            raise ValueError(f"a region map holds at most {MAX_LEAVES} leaves, not {n_leaves}")
        sizes = [1] * n_leaves
        for left, right in merges:
            sizes.append(sizes[left] + sizes[right])
        starts = list(range(n_leaves)) + [0] * len(merges)
        for node, (left, right) in reversed(list(enumerate(merges, n_leaves))):
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        spans = np.column_stack([starts, np.add(starts, sizes)]).astype(np.uint16)
        spans[:n_leaves].sort(axis=0)
        return cls(np.array(starts[:n_leaves], np.uint8).take(labels), spans)

    @property
    def n_leaves(self) -> int:
        return int(self.spans[:, 1].max())

    @property
    def n_regions(self) -> int:
        return len(self.spans)

    @property
    def is_tree(self) -> bool:
        """Whether the last region is the whole image, as it is in a map of one leaf."""
        return self.spans[-1].tolist() == [0, self.n_leaves]

    def leaves_of(self, regions: Iterable[int]) -> list[int]:
        """The leaves under any of the regions, sorted. Raises ValueError for an unknown region."""
        leaves: set[int] = set()
        for region in regions:
            if not 0 <= region < self.n_regions:
                raise ValueError(f"there is no region {region}: the image has 0 to {self.n_regions - 1}")
            leaves.update(range(*self.spans[region]))
        return sorted(leaves)

    def region_of(self, leaves: Iterable[int]) -> int | None:
        """The region that is exactly these leaves, if there is one."""
        wanted = sorted(set(leaves))
        if not wanted or wanted[-1] - wanted[0] + 1 != len(wanted):
            return None
        span, spans = [wanted[0], wanted[-1] + 1], self.spans.tolist()
        return spans.index(span) if span in spans else None

    def mask(self, regions: Iterable[int]) -> NDArray[np.bool_]:
        """The (H, W) pixels in any of the regions."""
        selected = np.zeros(self.n_leaves, bool)
        selected[self.leaves_of(regions)] = True
        return selected.take(self.labels)

    def touching_groups(self, regions: Iterable[int]) -> list[list[int]]:
        """Glue regions that share an edge or overlap. Groups are sorted, and ordered by their first."""
        near = np.eye(self.n_leaves, dtype=bool)
        for labels in (self.labels, self.labels.T):
            edge = labels[:-1] != labels[1:]
            near[labels[:-1][edge], labels[1:][edge]] = True
        near |= near.T

        groups: list[tuple[list[int], set[int]]] = []  # Each with its leaves.
        for region in set(regions):
            members, leaves = [int(region)], self.leaves_of([region])
            reach = set(np.flatnonzero(near[leaves].any(axis=0)).tolist())
            for group in [group for group in groups if group[1] & reach]:
                groups.remove(group)
                members += group[0]
                leaves += group[1]
            groups.append((members, set(leaves)))
        return sorted(sorted(members) for members, _ in groups)

    def sum_leaves(self, values: NDArray[np.number]) -> NDArray[np.float64]:
        """Add up per-leaf values of shape (L, ...) into per-region values of shape (R, ...)."""
        totals = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, dtype=np.float64, out=totals[1:])
        return totals[self.spans[:, 1]] - totals[self.spans[:, 0]]

    def geometry(self) -> NDArray[np.float32]:
        """Per region: x0, y0, x1, y1, area, centroid x, centroid y, as fractions of the image."""
        height, width = self.labels.shape
        leaves, rows, columns, lengths = self.runs()
        # A run adds one pixel to each column from its start to its end.
        steps = np.zeros((self.n_leaves, width + 1), np.intp)
        np.add.at(steps, (leaves, columns), 1)
        np.add.at(steps, (leaves, columns + lengths), -1)
        by_row = np.bincount(leaves * height + rows, lengths, self.n_leaves * height).reshape(-1, height)
        x0, x1, x = self._extents(steps.cumsum(axis=1)[:, :-1])
        y0, y1, y = self._extents(by_row)
        area = self.sum_leaves(by_row.sum(axis=1)) / self.labels.size
        return np.column_stack([x0, y0, x1, y1, area, x, y]).astype(np.float32)

    def runs(self, cuts: NDArray[np.intp] | int = 0) -> tuple[NDArray[np.intp], ...]:
        """The leaf, row, first column and length of each run along a row. All end before the `cuts`."""
        first = np.ones(self.labels.shape, bool)
        np.not_equal(self.labels[:, 1:], self.labels[:, :-1], out=first[:, 1:])
        first[:, cuts] = True
        starts = np.flatnonzero(first)
        rows, columns = np.divmod(starts, self.labels.shape[1])
        return self.labels.take(starts).astype(np.intp), rows, columns, np.diff(starts, append=first.size)

    def count_cells(self, cells: NDArray[np.integer], n_cells: int) -> NDArray[np.intp]:
        """(L, n_cells) pixel counts, given each pixel's cell in an array that broadcasts to (H, W)."""
        pairs = self.labels.astype(np.intp) * n_cells + cells
        return np.bincount(pairs.ravel(), minlength=self.n_leaves * n_cells).reshape(-1, n_cells)

    def cut(self, n: int) -> "RegionMap":
        """The flat map from when the tree had `n` regions left. Fewer leaves than that stay as they are."""
        if n < 1:
            raise ValueError("a cut has at least one region")
        starts_region = np.ones(self.n_leaves, bool)
        for start, stop in self.spans[self.n_leaves :][: max(self.n_leaves - n, 0)].tolist():
            starts_region[start + 1 : stop] = False
        return RegionMap.flat((np.cumsum(starts_region) - 1).take(self.labels))

    def labels_at(self, height: int, width: int) -> NDArray[np.uint8]:
        """The labels at another size (thesis 4.3.4). Shrinking may lose a thin leaf."""
        rows, columns = (
            nearest_cells(height, self.labels.shape[0]),
            nearest_cells(width, self.labels.shape[1]),
        )
        return self.labels.take(rows, axis=0).take(columns, axis=1)

    def with_edges(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A copy of the image, at any size, white wherever a neighbour is in another leaf (thesis 4.3.3)."""
        labels = self.labels_at(*pixels.shape[:2])
        drawn = pixels.copy()
        for image, leaves in ((drawn, labels), (drawn.swapaxes(0, 1), labels.T)):
            edge = leaves[:-1] != leaves[1:]
            image[:-1][edge] = image[1:][edge] = 255
        return drawn

    def _extents(self, leaf_counts: NDArray[np.number]) -> tuple[NDArray[np.floating], ...]:
        """Every region's start, end and centre as fractions of an axis, from (L, n) pixel counts along it."""
        n = leaf_counts.shape[1]
        counts = self.sum_leaves(leaf_counts)
        start, end = (counts > 0).argmax(axis=1), n - (counts[:, ::-1] > 0).argmax(axis=1)
        centre = (counts * (np.arange(n) + 0.5)).sum(axis=1) / counts.sum(axis=1)
        return start / n, end / n, centre / n


def nearest_cells(n_pixels: int, n_cells: int) -> NDArray[np.intp]:
    """For each pixel along an axis, which of `n_cells` equal cells holds its centre."""
    return (2 * np.arange(n_pixels) + 1) * n_cells // (2 * n_pixels)


def box_weights(box: Sequence[float], shape: Sequence[int]) -> NDArray[np.float32]:
    """How much of each pixel an ``[x0, y0, x1, y1]`` box of fractions covers, scaled to a peak of 1.

    `shape` starts with height and width. A box with no area inside the image gives zeros.
    """
    x0, y0, x1, y1 = box
    return np.outer(_coverage(y0, y1, shape[0]), _coverage(x0, x1, shape[1]))


def _coverage(start: float, end: float, n_pixels: int) -> NDArray[np.float32]:
    # Clipping the pixels' edges, and not scaling the box, keeps the tiniest width from rounding away.
    covered = np.diff(np.clip(np.linspace(0, 1, n_pixels + 1), start, end))
    peak = covered.max()
    return (covered / peak if peak > 0 else np.zeros(n_pixels)).astype(np.float32)
