"""Gives Django's own permission checks, which its admin makes, their answer from the role."""

from typing import Any

from django.contrib.auth.backends import ModelBackend

from catalog.access import Role, role_of


class RoleBackend(ModelBackend):
    """An admin has every permission, and nobody else has any."""

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        return self.has_module_perms(user_obj, "")

    def has_module_perms(self, user_obj: Any, app_label: str) -> bool:
        if not hasattr(user_obj, "_is_admin"):  # One page asks dozens of times.
            user_obj._is_admin = role_of(user_obj) == Role.ADMIN
        return bool(user_obj._is_admin)
