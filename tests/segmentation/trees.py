"""Random region trees, each with its regions' masks worked out the plain way."""

import numpy as np
from hypothesis import strategies as st

from segmentation.regions import RegionMap


@st.composite
def trees(draw):
    """A RegionMap, and the masks of its inner nodes in merge order."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.integers(1, 7)), draw(st.integers(1, 7))
    labels = np.unique(rng.integers(0, draw(st.integers(1, 20)), shape), return_inverse=True)[1]
    masks = [labels == leaf for leaf in range(labels.max() + 1)]
    n_leaves, roots, merges = len(masks), list(range(len(masks))), []
    while len(roots) > 1:
        left, right = (roots.pop(rng.integers(len(roots))) for _ in range(2))
        merges.append((left, right))
        roots.append(len(masks))
        masks.append(masks[left] | masks[right])
    return RegionMap.from_merges(labels, merges), masks[n_leaves:]
