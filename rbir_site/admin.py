"""Accounts in Django's admin: a name, a password and one role."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm, UserCreationForm
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from catalog.access import GROUPS, give_role

admin.site.unregister([Group, User])


def _role_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=[(name, name) for name in GROUPS],
        help_text="A viewer looks, searches and saves searches. An editor also uploads, tags and removes. "
        "An admin also manages libraries, indexing and accounts.",
    )


def _role_name(user: User) -> str | None:
    names = {"admin"} if user.is_superuser else {group.name for group in user.groups.all()}
    return max(names & GROUPS.keys(), key=GROUPS.__getitem__, default=None)


class NewAccountForm(UserCreationForm):
    role = _role_field()


class AccountForm(UserChangeForm):
    role = _role_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["role"] = _role_name(self.instance)


@admin.register(User)
class AccountAdmin(UserAdmin):
    """Admins cannot demote, switch off or delete themselves, so one always remains."""

    form, add_form = AccountForm, NewAccountForm
    fieldsets = [(None, {"fields": ["username", "password", "role", "is_active", "last_login"]})]
    add_fieldsets = [(None, {"fields": ["username", "role", "password1", "password2"]})]
    readonly_fields = ["last_login"]
    list_display = ["username", "role_name", "is_active", "last_login"]
    list_filter = ["groups", "is_active"]
    search_fields = ["username"]

    @admin.display(description="role")
    def role_name(self, user: User) -> str | None:
        return _role_name(user)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        if obj != request.user:
            return form

        class OwnForm(form):  # type: ignore[valid-type,misc]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                self.fields["role"].disabled = self.fields["is_active"].disabled = True

        return OwnForm

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.save()
        give_role(obj, form.cleaned_data["role"])
