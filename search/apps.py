from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "search"

    def ready(self) -> None:
        from catalog import signals
        from search import upkeep

        signals.images_superseded.connect(upkeep.follow_images)
        signals.tag_renamed.connect(upkeep.follow_tag)
