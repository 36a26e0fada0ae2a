"""Redirects within the site. An address may carry a whole Query, and be longer than Django's own allow."""

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.encoding import iri_to_uri
from django.utils.http import url_has_allowed_host_and_scheme


def is_ours(url: str) -> bool:
    path = url.partition("?")[0]
    return url.startswith("/") and url.isprintable() and url_has_allowed_host_and_scheme(path, None)


def redirect_to(url: str) -> HttpResponse:
    """To an address that we made, or that `is_ours`."""
    response = HttpResponseRedirect("/")
    response["Location"] = iri_to_uri(url)
    return response
