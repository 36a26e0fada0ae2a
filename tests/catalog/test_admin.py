import pytest
from django.contrib import admin
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from catalog import tags, uploads
from catalog.lookups.narrowing import narrow
from catalog.models import Image, Job, Library, Tag, Vectors
from catalog.scans.schedule import scan_due
from catalog.spaces import presets_of
from tests.catalog.rows import catalogue
from tests.indexing import import_now, index_now


def act(client, model, action, rows, **extra):
    url = reverse(f"admin:catalog_{model}_changelist")
    return client.post(url, {"action": action, "_selected_action": [row.pk for row in rows], **extra})


def test_every_model_has_a_list_and_a_page(collection, owner_client):
    act(owner_client, "image", "reindex", [collection["coffee.png"]])
    ours = [model for model in admin.site._registry if model._meta.app_label in ("catalog", "search")]
    tags.add([collection["coffee.png"].pk], "drinks")
    assert {Image, Job, Library, Tag, Vectors} < set(ours)
    for model in ours:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        assert owner_client.get(reverse(f"{name}_changelist")).status_code == 200
        for row in model.objects.all()[:1]:
            assert owner_client.get(reverse(f"{name}_change", args=[row.pk])).status_code == 200


def test_tags_are_renamed_merged_and_deleted_with_their_keywords(owner_client):
    both, dog, hound = catalogue("1.jpg", "2.jpg", "3.jpg")
    tags.add([both, dog], "dgo")
    tags.add([both, hound], "hound")

    def rename(old, new):
        url = reverse("admin:catalog_tag_change", args=[Tag.objects.get(name=old).pk])
        return owner_client.post(url, {"name": new})

    assert "control characters" in rename("dgo", "a\x07").text
    rename("dgo", "dog")
    assert (narrow(keywords="dgo").count(), narrow(keywords="dog").count()) == (0, 2)
    rename("hound", "Dog")
    assert tags.counts() == [("Dog", 3)]
    assert (narrow(keywords="hound").count(), narrow(keywords="dog").count()) == (0, 3)

    assert "lose the tag" in act(owner_client, "tag", "delete_selected", Tag.objects.all()).text
    act(owner_client, "tag", "delete_selected", Tag.objects.all(), post="yes")
    assert (Tag.objects.count(), narrow(keywords="dog").count(), narrow().count()) == (0, 0, 3)


@pytest.mark.parametrize("model", ["image", "file", "library"])
def test_reindexing_restores_vectors_and_keeps_the_id(collection, owner_client, model):
    image = collection["coffee.png"]
    good = list(image.vectors.order_by("space").values_list("data", flat=True))
    image.vectors.update(data=b"damaged")

    act(
        owner_client,
        model,
        "reindex",
        [{"image": image, "file": image.file, "library": image.file.library}[model]],
    )
    assert Job.objects.count() == (6 if model == "library" else 1)
    index_now()
    assert list(image.vectors.order_by("space").values_list("data", flat=True)) == good


def test_deleting_a_library_leaves_its_originals(collection, owner_client, photos):
    act(owner_client, "library", "delete_selected", Library.objects.all(), post="yes")
    assert (Image.objects.count(), Vectors.objects.count()) == (0, 0)
    assert len(list(photos.rglob("*.*"))) == 6


def test_the_uploads_cannot_be_deleted_wholesale(owner_client, photos):
    uploads.accept(SimpleUploadedFile("cat.png", (photos / "chelsea.png").read_bytes()))
    act(owner_client, "library", "delete_selected", Library.objects.all(), post="yes")
    assert Library.objects.get().files.count() == 1


def test_turning_a_preset_on_computes_only_what_is_missing(data_dir, photos, owner_client, monkeypatch):
    import_now(photos, ["objects"])
    before = set(Vectors.objects.values_list("pk", flat=True))
    monkeypatch.delattr("segmentation.encoder.Encoder.encode")

    act(owner_client, "library", "turn_on_preset", Library.objects.all(), preset="whole")
    scan_due()
    index_now()
    assert before < set(Vectors.objects.values_list("pk", flat=True))
    assert all(presets_of(image) == ["objects", "whole"] for image in Image.objects.all())

    act(owner_client, "library", "turn_on_preset", Library.objects.all(), preset="whole")
    scan_due()
    assert not Job.objects.exists()
