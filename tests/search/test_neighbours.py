import numpy as np

from search.neighbours import NEIGHBOURS, neighbour_pairs


def test_anchors_get_the_nearest_row_of_each_of_their_nearest_other_images():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 6, size=80).tolist()
    rows = rng.normal(size=(sum(counts), 8)).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    owners = np.repeat(range(80), counts)

    anchors, neighbours = neighbour_pairs(rows, counts)

    assert len(set(anchors)) == 160
    for anchor in set(anchors):
        nearest = {}
        for row in np.argsort(np.linalg.norm(rows - rows[anchor], axis=1)):
            nearest.setdefault(owners[row], row)
        assert set(neighbours[anchors == anchor]) == set(list(nearest.values())[1 : NEIGHBOURS + 1])
