"""The presets that see more than the default ones: `same-fine` and `objects-large`."""

import numpy as np
import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from skimage import data

from catalog import previews, samples
from catalog.importing import folder_library, scan
from catalog.models import Image, Library
from catalog.spaces import encoders
from search import visitors
from search.answers import answer
from search.query import Query, QueryError, Reference
from search.references import source_of
from segmentation.encoder import Encoder, ModelUnavailable
from segmentation.sight import FINE
from tests.indexing import import_now

BOX = [0.3, 0.2, 0.5, 0.4]


@pytest.fixture
def strip(data_dir, tmp_path):
    """One file, wider than any copy of it."""
    (tmp_path / "scans").mkdir()
    path = tmp_path / "scans" / "strip.png"
    PIL.Image.fromarray(np.tile(data.astronaut()[:300], (1, 3, 1))).save(path)
    return path


@pytest.fixture
def widths(monkeypatch):
    """The pixels across, and the tokens asked for, in each pass of the model. It gives few, to be quick."""
    seen, encode = [], Encoder.encode

    def recording(encoder, pixels, n_tokens):
        seen.append((pixels.shape[1], n_tokens))
        return encode(encoder, pixels, 24)

    monkeypatch.setattr(Encoder, "encode", recording)
    return seen


def test_fine_tokens_come_from_the_fine_copy_whatever_the_source(strip, widths, tmp_path):
    import_now(strip.parent, ["same-fine"])
    call_command("segment", strip, out=tmp_path / "out", segmenter="tree-fine")
    token = visitors.admit(SimpleUploadedFile("strip.png", strip.read_bytes()))
    moved = strip.rename(tmp_path / "moved.png")  # The original is offline now.
    image = Image.objects.get()
    for reference in ({"image": image.pk}, {"file": str(moved)}, {"visitor": token}):
        query = {"references": [reference | {"parts": [{"box": BOX}]}], "preset": "same-fine"}
        assert [hit.image for hit in answer(Query.model_validate(query)).results] == [image.pk]
    assert widths == [(896, 1536)] * 5


def test_only_a_fine_preset_keeps_a_fine_copy_and_it_changes_no_other(strip, widths, data_dir):
    import_now(strip.parent, ["same"])
    image = Image.objects.get()
    before = previews.working_copy(image)
    assert widths == [(448, 384)]
    assert not (data_dir / "media" / "fine").exists()
    import_now(strip.parent, ["same-fine"])
    assert (previews.working_copy(image) == before).all()
    (copy,) = (data_dir / "media" / "fine").rglob("*.jpg")

    copy.unlink()
    strip.unlink()
    with pytest.raises(QueryError, match=r"original .* cannot be read"):
        source_of(Reference(image=image.pk), "tree-fine").scene.tokens(*FINE)


def test_a_costly_segmenter_runs_only_where_it_is_indexed(strip, widths, owner_client):
    import_now(strip.parent, ["whole"])
    page = f"/images/{Image.objects.get().pk}/"
    assert "tree-large" not in owner_client.get(page).context["segmenters"]
    for name in ("tree-large", "tree-fine"):
        assert b"No library is indexed" in owner_client.get(page, {"segmenter": name}).content
    assert not widths


def test_the_samples_get_neither_preset(data_dir):
    samples.add()
    assert not {"same-fine", "objects-large"} & set(Library.objects.get().presets)


def test_a_model_folder_without_the_larger_model_says_what_to_put_there(strip, settings, tmp_path, request):
    settings.CACHE_DIR, settings.MODEL_DIR = tmp_path / "cache", tmp_path / "offline"
    encoders.cache_clear()
    request.addfinalizer(encoders.cache_clear)
    with pytest.raises(ModelUnavailable, match=r"FOLDER/dinov2-base/model\.safetensors"):
        scan(folder_library(strip.parent, ["objects-large"]))
