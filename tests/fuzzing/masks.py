import base64

import django
import numpy as np
from pydantic import ValidationError

from tests.fuzzing.mutating import mutate_bytes, mutate_json
from tests.segmentation.files import deep_png, dng, marker, saved, tiff_of_pages

KINDS = ["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "AVIF", "HEIF", "JPEG2000"]
SHAPES = [{"box": [0.1, 0.2, 0.6, 0.9]}, {"polygon": [[0.1, 0.1], [0.9, 0.2], [0.5, 0.8]]}]


def prepare(folder):
    django.setup()
    from search.masks import part_weights
    from search.query import Part, QueryError

    files = [saved(marker(), kind) for kind in KINDS]
    files += [saved(marker().convert(mode), "PNG") for mode in ("1", "P", "LA", "RGBA")]
    files += [
        saved(marker().convert("F"), "TIFF"),
        saved(marker().convert("1"), "TIFF", compression="group4"),
    ]
    files += [deep_png(np.asarray(marker()) * 16.0), tiff_of_pages([9, 99], bigtiff=True), dng(marker())]

    def case(rng):
        if rng.random() < 0.3:
            fields = mutate_json(rng.choice(SHAPES), rng)
        else:
            data = mutate_bytes(rng.choice(files), rng, range(300))
            fields = {"mask": rng.choice([base64.b64encode, base64.urlsafe_b64encode])(data).decode()}
            fields = mutate_json(fields, rng) if rng.random() < 0.1 else fields
        shape = rng.choice([(299, 448), (299, 448), (448, 448), (1, 448), (448, 7), (1, 1)])
        try:
            weights = part_weights(Part.model_validate(fields), shape)
        except (ValidationError, QueryError):
            return "refused"
        assert (weights.shape, weights.dtype) == (shape, np.float32)
        assert 0 <= weights.min() <= weights.max() == 1
        return "accepted"

    return case
