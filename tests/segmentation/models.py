"""The real encoder, from the cache that the application uses."""

import platformdirs

from segmentation.encoder import Encoders

MODEL = "dinov2-small"
ENCODERS = Encoders(platformdirs.user_cache_path("rbir") / "models")
