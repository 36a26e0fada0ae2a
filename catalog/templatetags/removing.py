from django import template
from django.http import HttpRequest

from catalog.pages.removing import JUST_REMOVED

register = template.Library()


@register.simple_tag
def just_removed(request: HttpRequest) -> list[int]:
    """The ids of what this person has just removed. They are given once."""
    return request.session.pop(JUST_REMOVED, [])
