"""The MetaDB in Django's admin. Rows come from imports, so they are viewed, reindexed or removed here."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from catalog import changes, jobs, tags, workers
from catalog.models import File, Image, Job, Library, RegionMap, Space, Tag, Tagging, Vectors
from catalog.pages.scope import Scope
from catalog.scans import schedule
from segmentation.presets import PRESETS


def _after_the_view(change: Callable[..., None], *arguments: object) -> None:
    """A long change takes many short transactions. Within the view's one, it would lock everyone out."""
    transaction.on_commit(partial(change, *arguments))


class ReadOnlyAdmin(admin.ModelAdmin):
    """A hand-made edit would bypass the change log, and the index would never hear of it."""

    # Each of these would read a whole table. A join would run for every row that a late page skips.
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()
    list_select_related = ()
    prefetched: list[str] = []

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related(*self.prefetched)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReindexAdmin(ReadOnlyAdmin):
    actions = ["reindex"]
    file_lookup: str  # From File to `file_key`.
    file_key = "pk"

    def has_reindex_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("catalog.add_job")

    @admin.action(description="Reindex selected %(verbose_name_plural)s", permissions=["reindex"])
    def reindex(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        files = File.objects.filter(**{f"{self.file_lookup}__in": queryset.values(self.file_key)})
        queued, left_out = jobs.reindex(files)
        workers.wake()
        self.message_user(
            request,
            f"{left_out}Files queued for reindexing: {len(queued):,}. Search keeps answering meanwhile.",
        )


def _tagged(library: Library) -> int:
    tagged = Image.objects.filter(Exists(Tagging.objects.filter(image=OuterRef("pk"))))
    hidden = tagged.filter(content_hash__in=library.files.filter(missing=True).values("content_hash"))
    return tagged.filter(file__library=library).count() + hidden.filter(file=None).count()


class PresetActionForm(ActionForm):
    preset = forms.ChoiceField(choices=[("", "---"), *((name, name) for name in PRESETS)], required=False)


@admin.register(Library)
class LibraryAdmin(ReindexAdmin):
    file_lookup = "library"
    list_display = ["__str__", "kind", "presets", "file_count"]
    action_form = PresetActionForm
    actions = ["reindex", "turn_on_preset"]

    @admin.action(description="Turn the preset on for selected libraries", permissions=["reindex"])
    def turn_on_preset(self, request: HttpRequest, queryset: QuerySet[Library]) -> None:
        if not (preset := request.POST.get("preset")):
            self.message_user(request, "Choose a preset beside the action.", messages.WARNING)
            return
        for library in queryset:
            schedule.ask(library, [preset])
        self.message_user(request, f"The next scan turns {preset} on, if there is room. See Libraries.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Library]:
        return super().get_queryset(request).annotate(n_files=Count("files"))

    @admin.display(description="files")
    def file_count(self, library: Any) -> int:
        return library.n_files

    # A folder's originals stay, but uploads exist nowhere else.
    def has_delete_permission(self, request: HttpRequest, obj: Library | None = None) -> bool:
        allowed = request.user.has_perm("catalog.delete_library")
        return allowed and (obj is None or obj.kind != Library.Kind.UPLOADS)

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        """Django would list every file, one by one."""
        listed = [
            f"{library}: the originals stay, but its photos leave the catalogue. Unless another library has "
            f"them, saved searches on them stop working, and the {_tagged(library):,} with tags lose those."
            for library in objs
        ]
        protected = [str(library) for library in objs if not self.has_delete_permission(request, library)]
        return listed, {"libraries": len(listed)}, set(), protected

    def delete_model(self, request: HttpRequest, obj: Library) -> None:
        _after_the_view(changes.forget_library, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Library]) -> None:
        for library in queryset:
            changes.forget_library(library)


@admin.register(File)
class FileAdmin(ReindexAdmin):
    file_lookup = "pk"
    list_display = ["name", "library", "status", "cause", "missing"]
    prefetched = ["library"]
    list_filter = ["status", "missing", "library"]
    search_fields = ["name"]


@admin.register(Image)
class ImageAdmin(ReindexAdmin):
    file_lookup, file_key = "pk", "file"
    list_display = ["id", "__str__", "width", "height", "taken_at", "open_page"]
    readonly_fields = ["tag_names"]
    prefetched = ["file"]
    search_fields = ["file__name"]

    @admin.display(description="tags")
    def tag_names(self, image: Image) -> str:
        return ", ".join(tags.of([image.pk])[image.pk])

    @admin.display(description="")
    def open_page(self, image: Image) -> str:
        return (
            format_html('<a href="{}">Open</a>', reverse("image", args=[image.pk]))
            if image.file
            else "hidden"
        )


class TagForm(forms.ModelForm):
    def clean_name(self) -> str:
        try:
            return tags.clean(self.cleaned_data["name"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


@admin.register(Tag)
class TagAdmin(admin.ModelAdmin):
    """Tags are made by tagging photos. Here they are renamed, merged and deleted, keywords and all."""

    form = TagForm
    list_display = ["name", "photos"]
    search_fields = ["name"]
    ordering = ["key"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tag]:
        return super().get_queryset(request).annotate(n_images=Count("taggings"))

    @admin.display(ordering="n_images")
    def photos(self, tag: Any) -> str:
        return format_html('<a href="{}">{}</a>', Scope(tag=tag.name).url(), tag.n_images)

    def save_model(self, request: HttpRequest, obj: Tag, form: Any, change: bool) -> None:
        _after_the_view(tags.rename, obj, obj.name)

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        """Django would list every tagged image, one by one."""
        return [f"{tag}: its photos lose the tag, and stay" for tag in objs], {"tags": len(objs)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Tag) -> None:
        _after_the_view(tags.delete, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Tag]) -> None:
        for tag in queryset:
            tags.delete(tag)


@admin.register(RegionMap)
class RegionMapAdmin(ReadOnlyAdmin):
    list_display = ["image_id", "segmenter", "version", "width", "height", "regions"]
    ordering = [
        "-image_id",
        "-segmenter",
        "-version",
    ]  # An index's, so that no large row is read to be skipped.

    def regions(self, region_map: RegionMap) -> int:
        return len(region_map.span_array())


@admin.register(Space)
class SpaceAdmin(ReadOnlyAdmin):
    list_display = ["segmenter", "segmenter_version", "feature", "feature_version"]


@admin.register(Vectors)
class VectorsAdmin(ReadOnlyAdmin):
    list_display = ["image_id", "space", "shape"]
    list_filter = ["space"]
    ordering = ["-space_id", "-image_id"]  # As for region maps.
    prefetched = ["space"]

    @admin.display(description="regions by dimensions")
    def shape(self, vectors: Vectors) -> str:
        return "{} by {}".format(*vectors.space.unpack(vectors.data).shape)


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["file", "priority", "attempts", "holder", "free_at", "pause"]
    list_filter = ["priority"]
    prefetched = ["file"]
