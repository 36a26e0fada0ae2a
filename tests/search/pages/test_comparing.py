import io
import re

import numpy as np
import PIL.Image
import pytest

from catalog.models import Image
from search.answers import answer
from search.query import Query
from tests.indexing import import_now, stored_region_map
from tests.search.pages.reading import FACE, hits, link, links, query_in, url_of


@pytest.mark.parametrize("url", ["/search/compare/1/?image=1", "/images/1/abc/full.jpg"])
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    assert client.get(url)["Location"].startswith("/login/")


def test_each_part_is_joined_to_its_region_with_the_engines_distances(owner_client, collection):
    cat, cup = collection["chelsea.png"], collection["coffee.png"]
    references = [
        {"image": cat.pk, "parts": [{"regions": [0]}, {"box": FACE}]},
        {"image": cup.pk, "parts": [{"regions": [1], "role": "not"}, {"regions": [2]}]},
    ]
    keys = {
        "features": [{"name": "objects"}, {"name": "same"}],
        "feedback": {"wrong": [collection["rocket.jpg"].pk]},
    }
    expected = answer(Query.model_validate({"references": references, "exclude": [cat.pk, cup.pk], **keys}))
    result = expected.results[1]
    url = link(hits(owner_client.get(url_of(*references, **keys)))[1], 'class="beside"')
    html = owner_client.get(url).text

    assert f"Score <b>{result.score:.2f}</b>" in html
    assert "<th>Objects</th><th>Same</th>" in html
    distances = [d for match in result.matches for d in (*match.features.values(), match.distance)]
    assert re.findall(r"<td>(?:<b>)?([\d.]+)", html) == [f"{distance:.3f}" for distance in distances]
    assert html.count("Unwanted") == 1
    assert query_in(links(html)["Matches"]) == query_in(url)

    anchors = np.array(re.findall(r'data-part="(\d)"[^>]* cx="(\d+)" cy="(\d+)"', html), int)
    assert anchors[:, 0].tolist() == [0, 1, 3] * 2
    regions = [(cat.pk, 0), (cup.pk, 2), *((result.image, match.region) for match in result.matches)]
    for (image, region), (_, x, y) in zip(regions, np.delete(anchors, 1, axis=0), strict=True):
        assert stored_region_map(image, "objects").mask([region])[y, x]

    marked_wrong = url.replace(f"compare/{result.image}/", f"compare/{collection['rocket.jpg'].pk}/")
    assert "This photo is not a match" in owner_client.get(marked_wrong).text


def test_full_resolution_is_upright_and_bare_and_falls_back_when_the_original_is_not_there(
    owner_client, tmp_path
):
    path = tmp_path / "large" / "marker.jpg"
    path.parent.mkdir()
    marker, exif = PIL.Image.new("RGB", (2400, 1600), "blue"), PIL.Image.Exif()
    marker.paste("red", (0, 0, 800, 800))
    exif.update({274: 6, 271: "SECRET"})
    marker.save(path, exif=exif, comment="SECRET")
    import_now(path.parent, ["whole"])
    image = Image.objects.get()
    stamped = f"{image.pk}/{image.content_hash[:12]}"

    response = owner_client.get(f"/images/{stamped}/full.jpg")
    full = PIL.Image.open(io.BytesIO(response.content))
    assert full.size == (1600, 2400)
    np.testing.assert_allclose(full.getpixel((1500, 100)), (255, 0, 0), atol=5)
    assert b"SECRET" not in response.content
    assert "private" in response["Cache-Control"]
    assert owner_client.get(f"/images/{image.pk}/other/full.jpg").status_code == 404

    for spoil in (lambda: marker.rotate(180).save(path), path.unlink):
        spoil()
        response = owner_client.get(f"/images/{stamped}/full.jpg")
        assert response["Location"] == f"/previews/{stamped}/large.jpg"
        assert "no-store" in response["Cache-Control"]
