"""The VA-File (thesis 2.4): one vector for each image, in the storage of a DynRegFile."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from search.index.dynregfile import DynRegFile


class VAFile(DynRegFile):
    """An index of a static feature. It takes a (dim,) array for each image, and holds it as one region."""

    MAX_REGIONS: ClassVar[int] = 1

    def _as_regions(self, vectors: Iterable[ArrayLike]) -> Iterator[ArrayLike]:
        shape = (self.dim,)
        for vector in map(np.asarray, vectors):
            if vector.shape != shape:
                raise ValueError(f"each vector of a VA-File must have the shape {shape}, not {vector.shape}")
            yield vector[None]
