"""One hit beside the query."""

from dataclasses import dataclass

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.cache import add_never_cache_headers, patch_cache_control
from django.views.decorators.http import require_safe

from catalog import previews
from catalog.access import Role, needs
from catalog.models import Image
from catalog.pages.previewing import YEAR_SECONDS
from catalog.templatetags.photos import preview_url
from search import address, outlines, visitors
from search.answers import answer
from search.pages.common import explains_refusals, visible_photo
from search.pages.results import page_number, unpinned
from search.pages.shown import Badge, Hit, Photo, ShownReference, preset_of, shown_hits, shown_references
from search.query import QueryError
from search.results import Match
from segmentation.decode import encode_jpeg, fit

FULL_SIDE = 16_384  # Browsers may not draw a longer image.

Point = tuple[int, int]


@dataclass(frozen=True)
class Pair:
    """A part and what it was matched to, with the point in each that a line joins."""

    badge: Badge
    match: Match
    start: Point
    end: Point


@dataclass(frozen=True)
class Pane:
    photo: Photo
    sharp_url: str
    full_url: str
    full_size: tuple[int, int]
    anchors: list[tuple[Badge, Point]]


def _pair(match: Match, shown: ShownReference, hit: Hit) -> Pair:
    parts = shown.reference.parts
    if match.frame is None:  # Jigsaw's one match is for all the parts.
        parts = [(parts or shown.source.everything())[match.part]]
    start = outlines.anchor(shown.source.joint_weights(parts) > outlines.EDGE_WEIGHT)
    if hit.region_map and not match.transform:
        end = outlines.anchor(hit.region_map.mask([match.region]))
    else:
        x, y = np.reshape(match.box, (2, 2)).mean(axis=0) * [hit.photo.width, hit.photo.height]
        end = int(x), int(y)
    return Pair(Badge(shown.first + match.part), match, start, end)


def _stored_pane(photo: Photo, image: Image, anchors: list[tuple[Badge, Point]]) -> Pane:
    full_url = reverse("full_resolution", args=[image.pk, image.content_hash[:12]])
    return Pane(
        photo, preview_url(image, "large"), full_url, fit(image.width, image.height, FULL_SIDE), anchors
    )


def _reference_pane(shown: ShownReference, pairs: list[Pair]) -> Pane:
    anchors = [(pair.badge, pair.start) for pair in pairs]
    if shown.image:
        return _stored_pane(shown.photo, shown.image, anchors)
    size = visitors.size(shown.reference.visitor or "")
    return Pane(shown.photo, shown.photo.url, shown.photo.url, size, anchors)


@needs(Role.PUBLIC)
@require_safe
@explains_refusals
def compare(request: HttpRequest, image_id: int) -> HttpResponse:
    image, query = visible_photo(image_id), address.parse(request.GET)
    references = shown_references(unpinned(query))
    # A near-duplicate's score may be below the minimum that its group passed.
    found = answer(query.model_copy(update={"only": [image.pk], "k": 1, "min_score": 0, "collapse": False}))
    if found.partial:  # The page would say that the photo does not match.
        raise QueryError(f"{found.shortfall} Try again shortly.")
    context = {"image": image, "back_url": address.results_url(query, page_number(request))}
    for hit in shown_hits(found.results, query, references):
        # In the order of the panes, which is how the page tells which anchors to join.
        matches = sorted(hit.result.matches, key=lambda match: (match.reference, match.part))
        pairs = [_pair(match, references[match.reference], hit) for match in matches]
        panes = [
            _reference_pane(shown, [pair for pair in pairs if pair.match.reference == index])
            for index, shown in enumerate(references)
        ]
        features = list(dict.fromkeys(name for pair in pairs for name in pair.match.features))
        matched = {pair.badge for pair in pairs}
        parts = [] if preset_of(query).jigsaw else [part for shown in references for part in shown.parts]
        context |= {
            "hit": hit,
            "panes": panes,
            "hit_pane": _stored_pane(hit.photo, image, [(pair.badge, pair.end) for pair in pairs]),
            "features": [name.replace("_", " ") for name in features],
            "rows": [(pair, [pair.match.features.get(name) for name in features]) for pair in pairs],
            "unmatched": [(badge, part) for badge, part in parts if pairs and badge not in matched],
        }
    return render(request, "search/compare.html", context)


@needs(Role.PUBLIC)
@require_safe
def full_resolution(request: HttpRequest, image_id: int, stamp: str) -> HttpResponse:
    """The original's pixels and none of its metadata. While it is offline, the large preview."""
    image = visible_photo(image_id)
    if not image.content_hash.startswith(stamp):
        raise Http404
    try:
        pixels = previews.read_original(image, FULL_SIDE)
    except previews.PreviewUnavailable:
        stand_in = redirect(preview_url(image, "large"))
        add_never_cache_headers(stand_in)
        return stand_in
    response = HttpResponse(encode_jpeg(pixels, quality=92), content_type="image/jpeg")
    patch_cache_control(response, private=True, max_age=YEAR_SECONDS, immutable=True)
    return response


urlpatterns = [
    path("search/compare/<int:image_id>/", compare, name="compare"),
    path("images/<int:image_id>/<slug:stamp>/full.jpg", full_resolution, name="full_resolution"),
]
