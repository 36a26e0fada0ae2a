"""The metrics (thesis 2.2), and exact distance matrices from the stored vectors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.index.jit import finite_kernel, half_to_double, pointer

L1, L2, LINF = range(3)
METRICS = {"l1": L1, "l2": L2, "linf": LINF}


def quadratic_transform(matrix: ArrayLike) -> NDArray[np.float64]:
    """The ``M`` for which ``||(q - x) @ M||`` is the quadratic form ``sqrt((q - x) @ matrix @ (q - x))``.

    Index ``vectors @ M`` and search for ``query @ M`` with the metric "l2".
    """
    form = np.asarray(matrix, np.float64)
    if form.ndim != 2 or form.shape[0] != form.shape[1] or not form.size or not np.isfinite(form).all():
        raise ValueError("a quadratic form needs a square matrix of finite numbers")
    rounding = 1e-6 * np.abs(form).max()  # The matrix may have been computed in float32.
    if np.abs(form - form.T).max() > rounding:
        raise ValueError("a quadratic form's matrix must be symmetric")
    values, axes = np.linalg.eigh((form + form.T) / 2)
    if values[0] < -rounding:
        raise ValueError(
            f"a quadratic form's matrix must be positive semi-definite, but has the eigenvalue {values[0]:g}"
        )
    return axes * np.sqrt(np.maximum(values, 0))


@finite_kernel
def exact_distances(
    segment: Any, feature: Any, queries: NDArray, weights: NDArray, row: int, vector: NDArray, out: NDArray
) -> None:
    """Fill ``out[part, i]``, for each of the feature's parts, with its distance to row ``row + i``."""
    dim = segment.dim
    for i in range(out.shape[1]):
        address = segment.vectors + (row + i) * dim * segment.itemsize
        if segment.itemsize == 2:
            halves = pointer(address, np.uint16)
            for d in range(dim):
                vector[d] = half_to_double(halves[d])
        else:
            singles = pointer(address, np.float32)
            for d in range(dim):
                vector[d] = singles[d]
        for part in range(feature.first_part, feature.first_part + feature.parts):
            query, total = queries[part], 0.0
            if feature.euclidean:
                for d in range(dim):
                    total += (query[d] - vector[d]) ** 2
            elif feature.metric == L2:
                for d in range(dim):
                    total += (weights[d] * (query[d] - vector[d])) ** 2
            elif feature.metric == L1:
                for d in range(dim):
                    total += weights[d] * abs(query[d] - vector[d])
            else:
                # Non-negative floats are ordered like their bits, and a maximum of integers vectorises.
                bits = np.int64(0)
                for d in range(dim):
                    its_bits = np.float64(abs(weights[d] * (query[d] - vector[d]))).view(np.int64)
                    bits = its_bits if its_bits > bits else bits
                total = np.int64(bits).view(np.float64)
            out[part, i] = np.sqrt(total) if feature.metric == L2 else total
