"""The page on which a person points at something, and the page of what was found."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from catalog.models import Image, RegionMap
from catalog.preset_names import get_preset
from catalog.spaces import presets_of
from search import references
from search.answers import answer
from search.masks import part_weights
from search.outlines import Overlay, landed, overlay
from search.planning import default_preset
from search.query import MAX_PARTS, Part, Query, QueryError, Reference, Result
from search.selection import LAST_PAGE, PAGE_SIZE, Selection
from segmentation import ree, regions
from segmentation.encoder import ModelUnavailable
from segmentation.jigsaw.core_area import core_area
from segmentation.segmenters import SEGMENTERS

MASK_CELLS = 256  # Along the photo's long side, in the grid that is painted.
TOP_LEVEL = 15  # The strongest paint, as in mask.js.


@dataclass(frozen=True)
class Hit:
    result: Result
    image: Image
    overlay: Overlay
    selection: Selection  # What was matched, as the start of another search.


def _explains_refusals(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, **kwargs)
        except (QueryError, ModelUnavailable) as error:
            return render(request, "search/refused.html", {"cause": str(error)}, status=400)

    return wrapper


def _photo(image_id: int) -> Image:
    return get_object_or_404(Image.objects.visible().select_related("file"), pk=image_id)


def _parts(region_map: regions.RegionMap, selection: Selection) -> list[Part]:
    parts = references.selection_parts(region_map, selection.regions, selection.segmenter)
    parts += [Part(box=box) for box in selection.boxes]
    parts += [Part(polygon=polygon) for polygon in selection.polygons]
    if selection.mask is not None:
        parts.append(Part(mask=selection.mask))
    if len(parts) > MAX_PARTS:
        raise QueryError(f"A search has at most {MAX_PARTS} parts, and this one has {len(parts)}.")
    return parts


def _core_area(selection: Selection, parts: list[Part]) -> list[float] | None:
    if not (parts and get_preset(selection.preset).jigsaw):
        return None
    return core_area(references.roi_weights(selection.image, selection.preset, parts))


def _canvas_mask(photo: Image, text: str | None) -> dict[str, Any]:
    """The address's mask on the grid that the brush paints."""
    shape = [
        math.ceil(side * MASK_CELLS / max(photo.width, photo.height)) for side in (photo.height, photo.width)
    ]
    weights = np.zeros(shape) if text is None else part_weights(Part(mask=text), shape)
    levels = np.rint(weights * TOP_LEVEL).astype(np.uint8)
    return {"width": shape[1], "height": shape[0], "runs": ree.runs_text(levels), "text": text}


def _jigsaw_hits(found: list[Result], preset: str, query: Overlay) -> list[Hit]:
    photos = Image.objects.visible().select_related("file").in_bulk([result.image for result in found])
    hits = []
    for result in found:
        if photo := photos.get(result.image):
            [match] = result.matches
            assert match.frame
            # Rounded outwards, so that the smallest box keeps an area.
            low, high = np.multiply(match.box, 1e4).reshape(2, 2)
            again = Selection(
                image=photo.pk, box=[(np.r_[np.floor(low), np.ceil(high)] / 1e4).tolist()], preset=preset
            )
            hits.append(Hit(result, photo, landed(query, match.frame, photo.width, photo.height), again))
    return hits


def _region_hits(found: list[Result], preset: str) -> list[Hit]:
    segmenter = get_preset(preset).segmenter
    rows = RegionMap.objects.filter(
        image__in=[result.image for result in found],
        segmenter=segmenter,
        version=SEGMENTERS[segmenter].version,
    )
    by_image = {row.image_id: row for row in rows.select_related("image__file")}
    hits = []
    for result in found:
        if row := by_image.get(result.image):  # A photo may go between the search and this query.
            matched = [(match.part, Part(regions=[match.region])) for match in result.matches]
            again = Selection(image=result.image, regions=[m.region for m in result.matches], preset=preset)
            hits.append(Hit(result, row.image, overlay(row.unpack(), matched), again))
    return hits


@require_safe
@_explains_refusals
def image(request: HttpRequest, image_id: int) -> HttpResponse:
    photo = _photo(image_id)
    presets = presets_of(photo)
    selection = Selection.parse(request.GET, preset=next(iter(presets), default_preset()), image=image_id)
    region_map = references.stored_region_map(photo.pk, selection.preset, selection.segmenter)
    height, width = region_map.labels.shape
    picked = [region for part in _parts(region_map, selection) for region in part.regions or []]
    preset = get_preset(selection.preset)
    canvas = {
        "width": width,
        "height": height,
        "runs": ree.runs_text(region_map.labels),
        "regions": region_map.leaves_of(picked),
        "boxes": selection.boxes,
        "polygons": selection.polygons,
        "mask": _canvas_mask(photo, selection.mask),
        "core_url": reverse("core", args=[photo.pk]) if preset.jigsaw else None,
    }
    references.warm_up(photo, selection.preset)
    context = {
        "image": photo,
        "selection": selection,
        "canvas": canvas,
        "tool": "brush" if preset.jigsaw or selection.mask else "point",
        "preset": preset,
        "presets": {name: get_preset(name) for name in dict.fromkeys([*presets, selection.preset])},
        "segmenter": selection.segmenter or preset.segmenter,
        "segmenters": list(SEGMENTERS),
    }
    return render(request, "search/image.html", context)


@require_safe
def core(request: HttpRequest, image_id: int) -> HttpResponse:
    """The core area of the selection in the address, for the canvas to show while a person paints."""
    try:
        selection = Selection.parse(request.GET, image=image_id)
        photo = _photo(selection.image)
        region_map = references.stored_region_map(photo.pk, selection.preset, selection.segmenter)
        return JsonResponse({"core": _core_area(selection, _parts(region_map, selection))})
    except (QueryError, ModelUnavailable) as error:
        return JsonResponse({"error": str(error)}, status=400)


@require_safe
@_explains_refusals
def results(request: HttpRequest) -> HttpResponse:
    selection = Selection.parse(request.GET, preset=default_preset())
    photo = _photo(selection.image)
    region_map = references.stored_region_map(photo.pk, selection.preset, selection.segmenter)
    parts = _parts(region_map, selection)
    page, end = selection.page, selection.page * PAGE_SIZE
    reference = Reference(image=photo.pk, parts=parts)
    # One hit more than is shown tells whether there is another page.
    found = answer(Query(references=[reference], preset=selection.preset, k=end + 1, exclude=[photo.pk]))
    preset, shown = get_preset(selection.preset), found.results[end - PAGE_SIZE : end]
    outlined = overlay(region_map, enumerate(parts), _core_area(selection, parts))
    hits = (
        _jigsaw_hits(shown, selection.preset, outlined)
        if preset.jigsaw
        else _region_hits(shown, selection.preset)
    )
    context = {
        "image": photo,
        "selection": selection,
        "overlay": outlined,
        "preset": preset,
        "hits": hits,
        "stats": found.stats,
        "previous_url": page > 1 and selection.results_url(page - 1),
        "next_url": len(found.results) > end and page < LAST_PAGE and selection.results_url(page + 1),
    }
    return render(request, "search/results.html", context)
