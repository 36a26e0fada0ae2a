"""The classic presets, from files to answers."""

import PIL.Image
import pytest

from catalog import samples
from catalog.models import Image
from catalog.spaces import models_of
from search.answers import answer
from search.query import Query
from segmentation.encoder import Encoders
from segmentation.presets import PRESETS
from tests.indexing import import_now, stored_region_map

CLASSIC = [name for name in PRESETS if not models_of([name])]
CAT = [0.2, 0.1, 0.85, 0.95]


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr(Encoders, "get", lambda _, name: pytest.fail(f"{name} was asked for"))


def indexed(folder, preset):
    import_now(folder, [preset])
    return {image.file.name: image.pk for image in Image.objects.select_related("file")}


def ask(preset, reference, parts=(), **fields):
    query = {"references": [{**reference, "parts": parts}], "preset": preset, **fields}
    return answer(Query.model_validate(query)).results


def sample(name):
    with PIL.Image.open(samples.FOLDER / name) as photo:
        return photo.convert("RGB")


@pytest.mark.parametrize("preset", [*CLASSIC, "felzenszwalb:lab_moments"])
def test_a_preset_answers_every_kind_of_query_without_the_model(data_dir, photos, preset):
    sample("chelsea.png").save(photos / "copy.jpg", quality=90)
    PIL.Image.new("RGB", (1, 1), "red").save(photos / "dot.png")
    ids = indexed(photos, preset)
    cat = {"image": ids["chelsea.png"]}
    assert len(ids) == 8

    whole = ask(preset, cat)
    assert [hit.path for hit in whole[:2]] == ["chelsea.png", "copy.jpg"]
    assert len(whole) == 8
    by_file = ask(preset, {"file": str(photos / "chelsea.png")})
    # Jigsaw has no stored query vectors. It resamples the photo around the core area, a stored one from its
    # JPEG working copy, which leaves under 1 Lab unit where unrelated photos are about 30 apart.
    noise = 1 if preset == "jigsaw" else 1e-3
    assert whole[0].distance == pytest.approx(0, abs=noise)
    assert [hit.distance for hit in by_file] == pytest.approx([hit.distance for hit in whole], abs=noise)

    region_map = stored_region_map(cat["image"], preset)
    largest = int(region_map.geometry()[:, 4].argmax())
    for part in ({"regions": [largest]}, {"box": CAT}):
        hits = ask(preset, cat, [part])
        assert hits[0].path in ("chelsea.png", "copy.jpg", "trip/cat_pasted.jpg")
        assert hits[0].score > hits[-1].score


def mirrored(photo):
    return photo.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)


def portrait(photo):
    return photo.crop((170, 0, 480, 400))


def from_afar(photo):
    wall = sample("brick.png").resize((600, 400))
    wall.paste(photo.resize((330, 220)), (260, 170))
    return wall


@pytest.mark.parametrize("change", [mirrored, portrait, from_afar])
def test_the_thesis_finds_a_scene_however_it_is_framed(data_dir, photos, change):
    """Appendix B, with the coffee and the saucer as the two selected regions."""
    change(sample("coffee.png")).save(photos / "changed.jpg", quality=90)
    cup = indexed(photos, "thesis")["coffee.png"]
    labels = stored_region_map(cup, "thesis").labels_at(400, 600)
    parts = [{"regions": [region]} for region in {int(labels[145, 290]), int(labels[300, 180])}]

    assert ask("thesis", {"image": cup}, parts, exclude=[cup])[0].path == "changed.jpg"
