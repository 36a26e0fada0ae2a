"""What templates need to show a photo."""

import math

from django import template
from django.core.paginator import Page
from django.urls import reverse

from catalog import tags
from catalog.models import Image

register = template.Library()

# Width to height, as in photos.css. Classes carry them because pages have no inline styles.
SHAPES = [(1, 2), (9, 16), (2, 3), (3, 4), (6, 7), (1, 1), (7, 6), (4, 3), (3, 2), (16, 9), (2, 1), (5, 2)]


@register.filter
def preview_url(image: Image, size: str = "small") -> str:
    """The address names the content, so a browser may keep the preview for good."""
    return reverse("preview", args=[image.pk, image.content_hash[:12], size])


@register.filter
def shape_class(image: Image) -> str:
    ratio = image.width / image.height
    width, height = min(SHAPES, key=lambda shape: abs(math.log(shape[0] / shape[1] / ratio)))
    return f"shape-{width}x{height}"


@register.filter
def is_strip(image: Image) -> bool:
    """Whether cropping to the nearest shape would hide more than a sliver."""
    return not 0.46 < image.width / image.height < 2.7


@register.simple_tag
def known_tags() -> list[str]:
    return tags.names()


@register.filter
def nearby_pages(page: Page) -> list[int | str]:
    return list(page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1))
