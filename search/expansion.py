"""The arithmetic of the second pass: what the first pass's best hits teach, and where its own hits go."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from search.index import Entry

Floats = NDArray[np.floating]

TEACHERS = 12  # The first pass's best hits, which the query learns from.
KEPT = 10  # Of those, how many keep their places. A thing with few true matches has them here, if anywhere.
_STEP = 2.0  # What the teachers' matches count, and also their photos, beside the query.
_SAME_SCENE = 0.9  # The cosine between two whole photos from which they teach as one.
_AREA = 4  # A column of a region's geometry.
_UNRELATED = math.sqrt(2)  # The distance between unit vectors that have nothing in common.


def whole_photo(entry: Entry) -> Floats:
    """The vector of the largest region, which in a tree is the root."""
    return entry.vectors[entry.geometry[:, _AREA].argmax()]


def expanded(query: Floats, matches: Floats, photos: Floats) -> NDArray[np.float64]:
    """The (dim,) query, moved towards the teachers' (n, dim) matched regions and whole photos.

    All are unit vectors. What the photos do not share cancels, which leaves the thing's usual surroundings.
    """
    matches, photos = np.asarray(matches, np.float64), np.asarray(photos, np.float64)
    # A burst is one witness, and would otherwise turn the query into a search for its scene.
    copies = np.maximum((photos @ photos.T > _SAME_SCENE).sum(axis=1), 1)
    moved = query + _STEP * ((matches + photos) / copies[:, None]).mean(axis=0)
    return moved / max(np.linalg.norm(moved), 1e-12)


def behind_kept(distances: Sequence[float], first: Sequence[float], anchor: float) -> NDArray[np.float64]:
    """The second pass's distances, in their order, on the scale of the first and behind its kept hits.

    `first` has the teachers' distances in the first pass. `anchor` is the least distance in the second
    of those that are not kept, and becomes their least in the first. Unrelated things stay where they are.
    """
    far = max(_UNRELATED, 1.01 * max(anchor, first[KEPT]))
    scaled = np.interp(distances, [0, anchor, far], [first[KEPT - 1], first[KEPT], far])
    return np.where(np.less(distances, far), scaled, distances)
