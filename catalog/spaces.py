"""What a preset needs from the MetaDB and from the model hub, at today's code versions."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from django.conf import settings

from catalog.models import Image, Library, RegionMap, Space
from catalog.preset_names import get_preset
from segmentation.encoder import Encoders
from segmentation.features import FEATURES
from segmentation.jigsaw.settings import MAP_VERSION, map_size
from segmentation.presets import PRESETS
from segmentation.segmenters import SEGMENTERS
from segmentation.sight import USUAL

# Jigsaw's feature vector maps are a space too. Its "regions" are the rows of blocks, and its feature is
# the block size and the block features, as in "8:lab+contrast".
BLOCKS = "blocks"


def map_feature(block: int, features: Iterable[str]) -> str:
    return f"{block}:{'+'.join(features)}"


def map_settings(feature: str) -> tuple[tuple[str, ...], int]:
    """The block features and the block size that `map_feature` named."""
    block, features = feature.split(":")
    return tuple(features.split("+")), int(block)


def _versions(segmenter: str, feature: str) -> tuple[int, int]:
    if segmenter == BLOCKS:
        return MAP_VERSION, MAP_VERSION
    return SEGMENTERS[segmenter].version, FEATURES[feature].version


def space_key(segmenter: str, feature: str) -> dict[str, str | int]:
    versions = dict(zip(("segmenter_version", "feature_version"), _versions(segmenter, feature), strict=True))
    return {"segmenter": segmenter, "feature": feature, **versions}


def is_known(space: Space) -> bool:
    """Whether today's code has the space's segmenter and feature, in any version."""
    return space.segmenter == BLOCKS or (space.segmenter in SEGMENTERS and space.feature in FEATURES)


def is_current(space: Space) -> bool:
    """Whether today's code makes the space's vectors."""
    versions = space.segmenter_version, space.feature_version
    return is_known(space) and versions == _versions(space.segmenter, space.feature)


def is_outdated(space: Space) -> bool:
    """Whether today's code makes another version of the space's vectors."""
    return is_known(space) and not is_current(space)


def versions_of(segmenter: str, feature: str) -> list[Space]:
    """Today's space first, if it has been made, and then the outdated ones from the newest."""
    return sorted(Space.objects.filter(segmenter=segmenter, feature=feature).order_by("-pk"), key=is_outdated)


def newest_first(rows: Iterable[RegionMap]) -> list[RegionMap]:
    return sorted(rows, key=lambda row: (row.version != SEGMENTERS[row.segmenter].version, -row.pk))


def region_map_of(image: Image, segmenter: str) -> RegionMap | None:
    """The map whose regions a query names. It is outdated until the image has been extracted again."""
    return next(iter(newest_first(image.region_maps.filter(segmenter=segmenter))), None)


def _pairs(presets: Iterable[str]) -> list[tuple[str, str]]:
    pairs = set()
    for preset in map(get_preset, presets):
        pairs |= {(preset.segmenter, use.feature) for use in preset.features}
        if jigsaw := preset.jigsaw:
            pairs |= {
                (BLOCKS, map_feature(jigsaw.block, names)) for names in (jigsaw.signature, jigsaw.ranking)
            }
    return sorted(pairs)


def _layout(segmenter: str, feature: str) -> dict[str, object]:
    if segmenter == BLOCKS:
        return {"dtype": "<f4", "size": map_size(map_settings(feature)[0]), "is_static": False}
    return {
        "dtype": np.dtype(FEATURES[feature].dtype).newbyteorder("<").str,
        "size": FEATURES[feature].size,
        "is_static": SEGMENTERS[segmenter].static_regions is not None,
    }


def spaces_of(presets: Iterable[str]) -> list[Space]:
    """The spaces that these presets search, made if they are new."""
    return [
        Space.objects.get_or_create(**space_key(*pair), defaults=_layout(*pair))[0]
        for pair in _pairs(presets)
    ]


def indexed_presets() -> list[str]:
    """The presets that some library is indexed with, the default for a search first."""
    used = {name for presets in Library.objects.values_list("presets", flat=True) for name in presets}
    return [name for name in dict.fromkeys([*settings.PRESETS, *PRESETS, *sorted(used)]) if name in used]


def presets_of(image: Image) -> list[str]:
    """The indexed presets that this image has vectors for, be they outdated."""
    held = set(Space.objects.filter(vectors__image=image).values_list("segmenter", "feature"))
    return [name for name in indexed_presets() if held.issuperset(_pairs([name]))]


@cache
def encoders(threads: int) -> Encoders:
    return Encoders(settings.CACHE_DIR / "models", settings.MODEL_DIR, threads)


def models_of(presets: Iterable[str]) -> set[str]:
    return {
        model
        for segmenter, feature in _pairs(presets)
        if segmenter != BLOCKS
        for model in (SEGMENTERS[segmenter].model, FEATURES[feature].model)
        if model
    }


def reads_fine_copy(segmenter: str, feature: str) -> bool:
    return segmenter != BLOCKS and (SEGMENTERS[segmenter].fine or FEATURES[feature].fine)


def is_at_hand(segmenter: str) -> bool:
    """Whether it may run unasked. One with a costlier model pass, or another download, must be indexed."""
    return SEGMENTERS[segmenter].sight in (None, USUAL) or Space.objects.filter(segmenter=segmenter).exists()


def fetch_models(presets: Iterable[str]) -> None:
    """Have every model of these presets ready, or raise ModelUnavailable before any work is queued."""
    for model in sorted(models_of(presets)):
        encoders(1).ensure(model)
