"""A tiny thumbnail that tells near-duplicates apart from other photos, whatever features are indexed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 8


def fingerprint(pixels: NDArray[np.uint8]) -> bytes:
    return Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=2).tobytes()


def first_of_each_kind(
    fingerprints: Sequence[bytes], correlation: float, most: float = np.inf
) -> NDArray[np.intp]:
    """For each fingerprint, the place of the first of its near-duplicates, which may be its own.

    Correlation ignores brightness and contrast, which vary between the frames of a burst. Fingerprints of
    other than the first `most` kinds get -1.
    """
    values = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, 3 * SIDE * SIDE).astype(np.float32)
    means = values.mean(axis=1, keepdims=True)
    # The last two columns only count in a flat grey image, which has no pattern to correlate.
    patterns = np.hstack([values - means, means / 16, (255 - means) / 16])
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True)
    firsts = np.full(len(patterns), -1)
    for start in range(0, len(patterns), 256):
        for place, alike in enumerate(patterns[start : start + 256] @ patterns.T >= correlation, start):
            if firsts[place] < 0:
                firsts[alike & (firsts < 0)] = place
                if (most := most - 1) == 0:
                    return firsts
    return firsts
