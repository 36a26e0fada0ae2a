"""Awkward masks for a photo of 200 x 300 pixels."""

import numpy as np

Y, X = np.indices((200, 300))
_FROM_CENTRE = np.hypot(Y - 99.5, X - 149.5)

MASKS = {
    name: mask.astype(np.float32)
    for name, mask in {
        "disc": _FROM_CENTRE < 60,
        "ring": abs(_FROM_CENTRE - 70) < 3,
        "line": (Y == 50) & (X >= 100) & (X < 200),
        "diagonal": Y == X,
        "scattered": (Y % 40 < 2) & (X % 40 < 2),
        "pixel": (Y == 199) & (X == 0),
        "spot and far specks": (_FROM_CENTRE < 3) | ((Y % 199 == 0) & (X % 299 == 0)),
        "faint with a spot": np.where(_FROM_CENTRE < 3, 1, 1e-4),
        "soft": np.exp(-((_FROM_CENTRE / 40) ** 2)),
    }.items()
}
