"""Who may do what. Each view names the role that it needs, and `rbir_site` enforces it."""

from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, Group, User
from django.http import HttpRequest

View = TypeVar("View", bound=Callable[..., object])


class Role(IntEnum):
    """Each role can do all that the lower ones can."""

    NOBODY = 0  # Can only sign in.
    PUBLIC = 1  # Anyone, in public mode: looks and searches, and keeps nothing.
    VIEWER = 2
    EDITOR = 3
    ADMIN = 4


GROUPS = {"viewer": Role.VIEWER, "editor": Role.EDITOR, "admin": Role.ADMIN}


def needs(role: Role) -> Callable[[View], View]:
    def mark(view: View) -> View:
        vars(view)["role"] = role
        return view

    return mark


def role_of(user: User | AnonymousUser) -> Role:
    if user.is_active and user.is_superuser:
        return Role.ADMIN
    names = user.groups.values_list("name", flat=True) if user.is_active else []
    anyone = Role.PUBLIC if settings.PUBLIC else Role.NOBODY
    return max([anyone, *(GROUPS[name] for name in names if name in GROUPS)])


def request_role(request: HttpRequest) -> Role:
    """The role of the person behind a page's request, looked up once."""
    if "role" not in vars(request):
        # A request that is refused early, as for its host, has no user yet.
        vars(request)["role"] = role_of(request.user) if hasattr(request, "user") else Role.NOBODY
    return Role(vars(request)["role"])


def give_role(user: User, name: str) -> None:
    """Make the group of that name the user's only role."""
    user.groups.set([Group.objects.get(name=name)])
    if user.is_superuser and GROUPS[name] != Role.ADMIN:
        user.is_superuser = False
        user.save(update_fields=["is_superuser"])
