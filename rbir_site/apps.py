from django.apps import AppConfig, apps
from django.conf import settings
from django.contrib.admin import apps as admin_apps
from django.db.models.signals import post_migrate


def _add_groups(using: str, **_: object) -> None:
    from django.contrib.auth.models import Group

    from catalog.access import GROUPS

    Group.objects.using(using).bulk_create([Group(name=name) for name in GROUPS], ignore_conflicts=True)


class SiteConfig(AppConfig):
    name = "rbir_site"

    def ready(self) -> None:
        post_migrate.connect(_add_groups, sender=apps.get_app_config("auth"))
        # Importing Celery takes longer than a search, so only installations that use it pay.
        if settings.BROKER_URL:
            import rbir_site.celery  # noqa: F401


class AdminConfig(admin_apps.AdminConfig):
    default = False
    default_site = "rbir_site.admin_site.RoleAdminSite"
