"""The page of what was found."""

import math
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from catalog import tags
from catalog.access import Role, needs
from catalog.models import Image
from catalog.redirects import redirect_to
from search import address
from search.answers import answer
from search.pages import panels
from search.pages.common import explains_refusals
from search.pages.shown import preset_of, shown_hits, shown_references
from search.query import MAX_K, Feedback, Query, QueryError

PAGE_SIZE = 24
EXPORTED = 100  # How many hits the export form first offers.
_COUNTS = {
    "images": "Photos searched",
    "signatures": "Windows compared",
    "refined": "Passed the first bound",
    "upper_bounds": "Given an upper bound",
    "candidates": "Candidates",
    "matchings": "Matched exactly",
}
_TIMES = {
    "describe_ms": "Describing the query",
    "search_ms": "Searching",
    "verify_ms": "Checking the first hits",
    "elapsed_ms": "In all",
}


def page_number(request: HttpRequest) -> int:
    text = request.GET.get("page", "1")
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _last_page()):
        raise QueryError(f"The page must be from 1 to {_last_page()}, which holds hit {MAX_K:,}.")
    return int(text)


def _last_page() -> int:
    return math.ceil(MAX_K / PAGE_SIZE)


def _with_newest(query: Query, newest: int | None) -> Query:
    return query.model_copy(update={"filters": query.filters.model_copy(update={"newest": newest})})


def unpinned(query: Query) -> Query:
    """For links that start another search, which should see every photo."""
    return _with_newest(query, None)


def _pinned(query: Query) -> Query:
    """For links within this search, so that an import does not move hits between its pages."""
    newest = query.filters.newest or Image.objects.order_by("-pk").values_list("pk", flat=True).first()
    return _with_newest(query, newest)


def _to_run(query: Query, k: int) -> Query:
    own = [reference.image for reference in query.references if reference.image is not None]
    return query.model_copy(update={"k": min(k, MAX_K), "exclude": [*query.exclude, *own]})


def _surroundings(query: Query) -> dict[str, Any]:
    """What the page shows whether or not the search can be run."""
    query = unpinned(query)
    plain = panels.with_default_settings(query)
    return {
        "query": query,
        "q": address.dump(query),
        "preset": preset_of(query),
        "references": shown_references(query),
        "narrowing": panels.Narrowing(query),
        "advanced": panels.advanced(query),
        "chips": panels.chips(query),
        "tag_names": tags.names(),
        "unfiltered_url": address.results_url(panels.unfiltered(query)),
        "unmarked_url": address.results_url(query.model_copy(update={"feedback": Feedback()})),
        "default_settings_url": plain != query and address.results_url(plain),
    }


@needs(Role.PUBLIC)
@require_safe
@explains_refusals
def results(request: HttpRequest) -> HttpResponse:
    query, page = _pinned(address.parse(request.GET)), page_number(request)
    context, end = _surroundings(query), page * PAGE_SIZE
    try:
        # One hit more than is shown tells whether there is another page.
        found = answer(_to_run(query, end + 1), skip=end - PAGE_SIZE)
    except QueryError as refusal:
        context |= {"cause": str(refusal), "unfolded": context["default_settings_url"] and "advanced"}
        return render(request, "search/results.html", context, status=400)
    here = address.results_url(query, page)
    context |= {
        "hits": shown_hits(found.results[:PAGE_SIZE], query, context["references"]),
        "stats": found.stats,
        "shortfall": found.shortfall,
        "counts": [(label, found.stats[key]) for key, label in _COUNTS.items() if found.stats.get(key)],
        "times": [(label, found.stats[key]) for key, label in _TIMES.items() if key in found.stats],
        "page": page,
        "last_page": _last_page(),
        "here": here,
        "parameters": here.partition("?")[2],
        "pinned_q": address.dump(query),
        "export_q": address.dump(_to_run(query, EXPORTED)),
        "exported": EXPORTED,
        "max_k": MAX_K,
        "first_url": address.results_url(query),
        "previous_url": page > 1 and address.results_url(query, page - 1),
        "next_url": len(found.results) > PAGE_SIZE and address.results_url(query, page + 1),
    }
    return render(request, "search/results.html", context)


@needs(Role.PUBLIC)
@require_safe
@explains_refusals
def adjust(request: HttpRequest, panel: str) -> HttpResponse:
    """Go to the search that a panel's form describes, or show the form again with what is wrong."""
    query = address.parse(request.GET, ignore=tuple(request.GET))
    form = (panels.Narrowing if panel == "narrowing" else panels.advanced)(query, request.GET)
    try:
        wanted = form.applied()
        # Tried on no photos, so that a refusal comes while the last good search is still at hand.
        answer(wanted.model_copy(update={"only": []}))
    except QueryError as refusal:
        refused = {"cause": str(refusal), "unfolded": panel, "back_url": address.results_url(query)}
        context = _surroundings(query) | refused | {panel: form}
        return render(request, "search/results.html", context, status=400)
    return redirect_to(address.results_url(wanted))


urlpatterns = [
    path("search/", results, name="results"),
    path("search/narrowing/", adjust, {"panel": "narrowing"}, name="narrow_results"),
    path("search/advanced/", adjust, {"panel": "advanced"}, name="tune_results"),
]
