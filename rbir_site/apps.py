from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "rbir_site"

    def ready(self) -> None:
        # Importing Celery takes longer than a search, so only installations that use it pay.
        if settings.BROKER_URL:
            import rbir_site.celery  # noqa: F401
