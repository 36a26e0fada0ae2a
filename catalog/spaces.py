"""What a preset needs from the MetaDB and from the model hub, at today's code versions."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from django.conf import settings

from catalog.models import Image, Library, Space
from catalog.preset_names import get_preset
from segmentation.encoder import Encoders
from segmentation.features import FEATURES
from segmentation.presets import PRESETS
from segmentation.segmenters import SEGMENTERS


def space_key(segmenter: str, feature: str) -> dict[str, str | int]:
    return {
        "segmenter": segmenter,
        "segmenter_version": SEGMENTERS[segmenter].version,
        "feature": feature,
        "feature_version": FEATURES[feature].version,
    }


def is_current(space: Space) -> bool:
    """Whether today's code makes the space's vectors."""
    if space.segmenter not in SEGMENTERS or space.feature not in FEATURES:
        return False
    return all(
        getattr(space, key) == value for key, value in space_key(space.segmenter, space.feature).items()
    )


def _pairs(presets: Iterable[str]) -> list[tuple[str, str]]:
    return sorted(
        {(preset.segmenter, use.feature) for preset in map(get_preset, presets) for use in preset.features}
    )


def spaces_of(presets: Iterable[str]) -> list[Space]:
    """The spaces that these presets search, made if they are new."""
    return [
        Space.objects.get_or_create(
            **space_key(segmenter, feature),
            defaults={
                "dtype": np.dtype(FEATURES[feature].dtype).newbyteorder("<").str,
                "size": FEATURES[feature].size,
                "is_static": SEGMENTERS[segmenter].static_regions is not None,
            },
        )[0]
        for segmenter, feature in _pairs(presets)
    ]


def indexed_presets() -> list[str]:
    """The presets that some library is indexed with, the default for a search first."""
    used = {name for presets in Library.objects.values_list("presets", flat=True) for name in presets}
    return [name for name in dict.fromkeys([*settings.PRESETS, *PRESETS, *sorted(used)]) if name in used]


def presets_of(image: Image) -> list[str]:
    """The indexed presets that this image has its vectors for."""
    spaces = filter(is_current, Space.objects.filter(vectors__image=image))
    held = {(space.segmenter, space.feature) for space in spaces}
    return [name for name in indexed_presets() if held.issuperset(_pairs([name]))]


@cache
def encoders(threads: int) -> Encoders:
    return Encoders(settings.CACHE_DIR / "models", settings.MODEL_DIR, threads)


def models_of(presets: Iterable[str]) -> set[str]:
    return {
        model
        for segmenter, feature in _pairs(presets)
        for model in (SEGMENTERS[segmenter].model, FEATURES[feature].model)
        if model
    }


def fetch_models(presets: Iterable[str]) -> None:
    """Have every model of these presets ready, or raise ModelUnavailable before any work is queued."""
    for model in sorted(models_of(presets)):
        encoders(1).ensure(model)
