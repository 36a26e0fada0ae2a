"""One working copy, and what has been prepared from it."""

from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from segmentation.decode import FINE_SIDE, WORKING_SIDE, decode
from segmentation.encoder import FINE_TOKENS_PER_IMAGE, TOKENS_PER_IMAGE, Encoders, Tokens

T = TypeVar("T")


class Scene:
    """Lets segmenters and features share one forward pass and one colour conversion.

    `fine_copy` gives the same photo at up to `FINE_SIDE` pixels, and is called only for fine tokens.
    Without it, `pixels` are all that there is of the photo.

    Threads may share a scene. At worst two of them prepare the same thing.
    """

    def __init__(
        self,
        pixels: NDArray[np.uint8],
        encoders: Encoders | None = None,
        fine_copy: Callable[[], NDArray[np.uint8]] | None = None,
    ) -> None:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise ValueError(f"expected uint8 pixels of shape (H, W, 3), not {pixels.dtype} {pixels.shape}")
        self.pixels = np.require(pixels, requirements=["C", "W"])  # One layout, so kernels compile once.
        self._encoders = encoders
        self._fine_copy = fine_copy
        self._tokens: dict[tuple[str, bool], Tokens] = {}
        self._prepared: dict[Callable[[Scene], Any], Any] = {}

    @classmethod
    def of(cls, read: Callable[[int], NDArray[np.uint8]], encoders: Encoders) -> Self:
        """Of the photo that ``read(long_side)`` gives."""
        return cls(read(WORKING_SIDE), encoders, partial(read, FINE_SIDE))

    @classmethod
    def of_file(cls, file: BinaryIO, encoders: Encoders, max_pixels: int) -> Self:
        """The file must stay open while the scene is used."""
        return cls.of(lambda side: decode(file, long_side=side, max_pixels=max_pixels).pixels, encoders)

    def prepared(self, prepare: Callable[["Scene"], T]) -> T:
        """``prepare(self)``, computed on the first call only."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self)
        return self._prepared[prepare]

    def tokens(self, model_name: str, fine: bool = False) -> Tokens:
        if (model_name, fine) not in self._tokens:
            pixels = self._fine_copy() if fine and self._fine_copy else self.pixels
            n_tokens = FINE_TOKENS_PER_IMAGE if fine else TOKENS_PER_IMAGE
            self._tokens[model_name, fine] = self.encode(model_name, pixels, n_tokens)
        return self._tokens[model_name, fine]

    def encode(self, model_name: str, pixels: NDArray[np.uint8], n_tokens: int) -> Tokens:
        """The tokens of any pixels, such as a crop of the scene's. They are not kept."""
        if self._encoders is None:
            raise ValueError(f"the scene has no encoders, so it cannot run {model_name}")
        return self._encoders.get(model_name).encode(pixels, n_tokens)
