"""How a segmenter or a feature sees a photo: through which model, and how closely."""

from typing import NamedTuple

from segmentation.weights import MODELS


class Sight(NamedTuple):
    model: str
    fine: bool = False  # Four times the tokens, from the fine copy instead of the working copy.

    @property
    def width(self) -> int:
        """The values in a token."""
        return MODELS[self.model].width


USUAL = Sight("dinov2-small")
LARGE = Sight("dinov2-base")
FINE = Sight("dinov2-small", fine=True)
