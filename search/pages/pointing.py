"""The page on which a person points at something, in a photo of the collection or in a dropped one."""

import json
import math
from typing import Any

import numpy as np
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_POST, require_safe

from catalog import tags
from catalog.access import Role, needs
from catalog.models import Image
from catalog.preset_names import get_preset, known_segmenter
from catalog.spaces import indexed_presets, is_at_hand, presets_of
from catalog.templatetags.photos import preview_url
from search import address, references, visitors
from search.masks import part_weights
from search.pages.common import cause_for, explains_refusals, visible_photo
from search.query import MAX_PARTS, MAX_REFERENCES, MAX_RELATED_PARTS, Part, Query, QueryError, Reference
from segmentation import ree
from segmentation.encoder import ModelUnavailable
from segmentation.jigsaw.core_area import core_area
from segmentation.regions import RegionMap
from segmentation.segmenters import SEGMENTERS

MASK_CELLS = 256  # Along the photo's long side, in the grid that is painted.
TOP_LEVEL = 15  # The strongest paint, as in mask.js.
MEANINGS = ("objects", "same")  # The presets of the main control. Others are in a menu beside it.

Json = dict[str, Any]


def _stored_photo(image: Image) -> Json:
    return {
        "name": str(image),
        "url": reverse("image", args=[image.pk]),
        "small": preview_url(image),
        "large": preview_url(image, "large"),
        "width": image.width,
        "height": image.height,
    }


def _dropped_photo(token: str) -> Json:
    width, height = visitors.size(token)
    preview = reverse("visitor_preview", args=[token])
    return {
        "name": "Your photo",
        "url": reverse("visitor", args=[token]),
        "small": preview,
        "large": preview,
        "width": width,
        "height": height,
    }


def _photo_of(reference: Reference) -> Json | None:
    """None if it has gone, so that the tray can still show its parts and let a person remove them."""
    try:
        if reference.image is not None:
            return _stored_photo(visible_photo(reference.image))
        return _dropped_photo(str(reference.visitor))
    except (Http404, QueryError):
        return None


def _dynamic_segmenter(query: Query, preset: str) -> str | None:
    """The segmenter whose regions are matched, unless every feature is static."""
    own = get_preset(preset).segmenter
    names = [use.segmenter or own for use in query.features] if query.features else [own]
    return next((name for name in names if not SEGMENTERS[name].static_regions), None)


def _abilities(query: Query, name: str) -> Json:
    """What the tray may offer under a preset. The planner refuses the rest."""
    preset, dynamic = get_preset(name), _dynamic_segmenter(query, name)
    matcher, grouping = query.matcher or preset.matcher, query.grouping or preset.grouping
    matches = bool(dynamic) and not preset.jigsaw
    return {
        "label": preset.label,
        "description": preset.description,
        "segmenter": dynamic or preset.segmenter,
        "jigsaw": bool(preset.jigsaw),
        "roles": matches,
        "limits": matches and matcher in ("hungarian", "best"),
        "relations": matches and matcher == "hungarian" and grouping != "part",
    }


def _canvas_map(region_map: RegionMap) -> Json:
    height, width = region_map.labels.shape
    runs = ree.runs_text(region_map.labels)
    return {"width": width, "height": height, "runs": runs, "spans": region_map.spans.tolist()}


def _canvas_masks(photo: Json, parts: list[Part]) -> Json:
    """The grid that the brush paints, and each mask of the address on it, by its text."""
    sides = photo["height"], photo["width"]
    shape = [math.ceil(side * MASK_CELLS / max(sides)) for side in sides]
    runs = {
        part.mask: ree.runs_text(np.rint(part_weights(part, shape) * TOP_LEVEL).astype(np.uint8))
        for part in parts
        if part.mask is not None
    }
    return {"width": shape[1], "height": shape[0], "runs": runs}


def _shown_segmenter(request: HttpRequest, parts: list[Part], own: str) -> str:
    last_used = [own, *(part.segmenter or own for part in parts if part.regions)][-1]
    try:
        return known_segmenter(request.GET.get("segmenter", last_used))
    except ValueError as error:
        raise QueryError(str(error)) from error


def _reference_number(query: Query, blank: Reference) -> int:
    """Where this photo is among the query's. One that a person has carried the tray to comes last."""
    photos = [(reference.image, reference.visitor) for reference in query.references]
    if (blank.image, blank.visitor) not in photos:
        query.references.append(blank)
        return len(photos)
    return photos.index((blank.image, blank.visitor))


def _canvas_data(
    request: HttpRequest, query: Query, blank: Reference, photo: Json, presets: list[str]
) -> Json:
    """What image.js starts from. `blank` names the page's photo."""
    given, preset = len(query.references), str(query.preset)
    here = _reference_number(query, blank)
    parts = query.references[here].parts
    # A person who picks another preset means its features, not those that the query has set.
    plain = query.model_copy(update={"features": None})
    abilities = {name: _abilities(plain, name) for name in presets} | {preset: _abilities(query, preset)}
    own = abilities[preset]["segmenter"]
    shown = _shown_segmenter(request, parts, own)
    source = references.source_of(blank, own)
    maps = {
        name: source.regions_of(name) for name in {shown, *(p.segmenter or own for p in parts if p.regions)}
    }
    for part in parts:
        if part.regions:  # Refuses a region that the photo lacks.
            references.selection_parts(maps[part.segmenter or own], part.regions)
    return {
        "query": json.loads(address.dump(query)),
        "here": here,
        "carried": here == given,
        "photos": [_photo_of(reference) for reference in query.references],
        "maps": {name: _canvas_map(region_map) for name, region_map in maps.items()},
        "segmenter": shown,
        "masks": _canvas_masks(photo, parts),
        "presets": abilities,
        "most": {"parts": MAX_PARTS, "photos": MAX_REFERENCES, "related": MAX_RELATED_PARTS},
        "core_url": reverse("core"),
    }


def _page(request: HttpRequest, data: Json, **more: Any) -> HttpResponse:
    presets, chosen = data["presets"], data["query"]["preset"]
    context = {
        "data": data,
        "photo": data["photos"][data["here"]],
        "tool": "brush" if presets[chosen]["jigsaw"] or data["masks"]["runs"] else "point",
        "is_tree": any(stop - start > 1 for start, stop in data["maps"][data["segmenter"]]["spans"]),
        "chosen": chosen,
        "preset": presets[chosen],
        "meanings": {name: presets[name] for name in MEANINGS if name in presets},
        "others": {name: preset for name, preset in presets.items() if name not in MEANINGS},
        "segmenters": list(filter(is_at_hand, SEGMENTERS)),
    }
    return render(request, "search/image.html", context | more)


@needs(Role.PUBLIC)
@require_safe
@explains_refusals
def image(request: HttpRequest, image_id: int) -> HttpResponse:
    photo = visible_photo(image_id)
    presets = presets_of(photo)
    query = address.parse(request.GET, ("segmenter",), image=image_id, preset=next(iter(presets), None))
    data = _canvas_data(request, query, Reference(image=image_id), _stored_photo(photo), presets)
    references.warm_up(photo, str(query.preset))
    return _page(request, data, image=photo, tags=tags.of([image_id])[image_id])


@needs(Role.PUBLIC)
@require_safe
@explains_refusals
def visitor(request: HttpRequest, token: str) -> HttpResponse:
    photo = _dropped_photo(token)
    query = address.parse(request.GET, ("segmenter",), visitor=token)
    data = _canvas_data(request, query, Reference(visitor=token), photo, indexed_presets())
    return _page(request, data, hours=round(visitors.LIFETIME.total_seconds() / 3600))


@needs(Role.PUBLIC)
@require_POST
@explains_refusals
def admit(request: HttpRequest) -> HttpResponse:
    uploads = request.FILES.getlist("photo")
    if len(uploads) != 1:
        raise QueryError("Choose one photo to search with.")
    return redirect("visitor", visitors.admit(uploads[0]))


@needs(Role.PUBLIC)
@require_safe
@cache_control(private=True, max_age=600)
def visitor_preview(request: HttpRequest, token: str) -> FileResponse:
    try:
        return FileResponse(visitors.open_preview(token), content_type="image/jpeg")
    except QueryError as error:
        raise Http404 from error


@needs(Role.PUBLIC)
@require_safe
def core(request: HttpRequest) -> HttpResponse:
    """The core area of the address's first reference, for the canvas to show while a person paints."""
    try:
        query = address.parse(request.GET)
        reference, preset = query.references[0], get_preset(str(query.preset))
        if not (reference.parts and preset.jigsaw):
            return JsonResponse({"core": None})
        weights = references.source_of(reference, preset.segmenter).joint_weights(reference.parts)
        return JsonResponse({"core": core_area(weights)})
    except (QueryError, ModelUnavailable) as error:
        return JsonResponse({"error": cause_for(request, error)}, status=400)


urlpatterns = [
    path("images/<int:image_id>/", image, name="image"),
    path("dropped/", admit, name="admit"),
    path("dropped/<slug:token>/", visitor, name="visitor"),
    path("dropped/<slug:token>/preview.jpg", visitor_preview, name="visitor_preview"),
    path("core/", core, name="core"),
]
