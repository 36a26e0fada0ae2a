import PIL.Image
import pytest

from catalog import previews


def test_the_large_preview_is_made_on_demand_and_outlives_the_original(collection, photos):
    image = collection["rocket.jpg"]
    previews.open_preview(image, "large").close()
    (photos / "rocket.jpg").unlink()
    with previews.open_preview(image, "large") as file:
        assert PIL.Image.open(file).size == (640, 427)


def test_an_overwritten_original_is_never_shown_under_the_old_image(collection, photos):
    (photos / "rocket.jpg").write_bytes((photos / "coffee.png").read_bytes())
    with pytest.raises(previews.PreviewUnavailable, match="has changed"):
        previews.open_preview(collection["rocket.jpg"], "large")


def test_a_lost_working_copy_is_made_again(collection, data_dir):
    image = collection["coffee.png"]
    before = previews.working_copy(image)
    next(data_dir.rglob(f"{image.content_hash}*")).unlink()
    assert (previews.working_copy(image) == before).all()
