"""One working copy, and what has been prepared from it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from segmentation.encoder import Encoders, Tokens

T = TypeVar("T")


class Scene:
    """Lets segmenters and features share one forward pass and one colour conversion.

    Threads may share a scene. At worst two of them prepare the same thing.
    """

    def __init__(self, pixels: NDArray[np.uint8], encoders: Encoders | None = None) -> None:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise ValueError(f"expected uint8 pixels of shape (H, W, 3), not {pixels.dtype} {pixels.shape}")
        self.pixels = np.require(pixels, requirements=["C", "W"])  # One layout, so kernels compile once.
        self._encoders = encoders
        self._tokens: dict[str, Tokens] = {}
        self._prepared: dict[Callable[[Scene], Any], Any] = {}

    def prepared(self, prepare: Callable[["Scene"], T]) -> T:
        """``prepare(self)``, computed on the first call only."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self)
        return self._prepared[prepare]

    def tokens(self, model_name: str) -> Tokens:
        if model_name not in self._tokens:
            if self._encoders is None:
                raise ValueError(f"the scene has no encoders, so it cannot run {model_name}")
            self._tokens[model_name] = self._encoders.get(model_name).encode(self.pixels)
        return self._tokens[model_name]
