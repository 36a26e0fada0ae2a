import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster.vq import kmeans2

from segmentation.segmenters.clustering import cluster


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def test_it_finds_k_and_the_clusters_that_scipy_reaches_from_the_true_centres():
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 100, (5, 6))
    points = centres.repeat([50, 400, 100, 200, 80], axis=0) + rng.normal(0, 2, (830, 6))
    assert same_partition(cluster(points.T, 2, 12, 5.0), kmeans2(points, centres)[1])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(np.int8, st.tuples(st.just(3), st.integers(1, 30))), st.integers(1, 8))
def test_clusters_have_no_gaps_and_never_part_equal_points(points, k):
    labels = cluster(points, k, k, 0.0)
    distinct = len(np.unique(points, axis=1).T)

    assert np.unique(labels).tolist() == list(range(labels.max() + 1))
    assert min(k, distinct, 2) <= labels.max() + 1 <= k
    assert len(np.unique(np.vstack([points, labels]), axis=1).T) == distinct
