"""Enforces the role that each view names."""

from django.http import HttpRequest

from catalog.access import Role, request_role


def abilities(request: HttpRequest) -> dict[str, bool]:
    """For templates, which leave out the controls that a role cannot use."""
    role = request_role(request)
    return {
        "can_search": role >= Role.PUBLIC,
        "can_keep": role >= Role.VIEWER,
        "can_edit": role >= Role.EDITOR,
        "is_admin": role >= Role.ADMIN,
    }
