import base64
import io

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from catalog.models import Image
from search.answers import answer
from search.query import Part, Query, Reference
from search.references import StoredSource
from segmentation.jigsaw.core_area import core_area
from tests.browser.canvas import (
    PHONE,
    drag,
    drag_finger,
    expect_parts,
    in_address,
    on_screen,
    paint_at,
    query_of,
    search,
)
from tests.indexing import import_now

OVER_THE_FACE = [(0.3, 0.2), (0.75, 0.2), (0.3, 0.5), (0.75, 0.5), (0.3, 0.8), (0.75, 0.8)]


@pytest.fixture
def cat(data_dir, photos):
    """Indexed with Jigsaw alone, which is quick."""
    import_now(photos, ["jigsaw"])
    return Image.objects.get(file__name="chelsea.png")


def mask_text(page):
    [text] = in_address(page, "mask")
    return text


def greys_of(text):
    with PIL.Image.open(io.BytesIO(base64.urlsafe_b64decode(f"{text}=="))) as png:
        return np.asarray(png.convert("L"))


def greys_at(page, *points):
    greys = greys_of(mask_text(page))
    return [int(greys[int(y * greys.shape[0]), int(x * greys.shape[1])]) for x, y in points]


def stroke(page, *points):
    """Drag, and wait until the address has the change."""
    with page.expect_navigation():
        drag(page, *points)


def box_on(shape, frame):
    """Where an SVG shape lies, without its stroke, as fractions of the photo."""
    return frame.locator(shape).evaluate(
        """(shape) => {
            const [box, photo] = [shape.getBBox(), shape.ownerSVGElement.viewBox.baseVal];
            const corner = (x, y) => [x / photo.width, y / photo.height];
            return [...corner(box.x, box.y), ...corner(box.x + box.width, box.y + box.height)];
        }"""
    )


def test_painting_the_cat_finds_it_with_jigsaw_and_shows_where_it_landed(cat, page):
    page.get_by_alt_text("chelsea.png").click()
    expect(page.get_by_role("radio", name="Brush")).to_be_checked()
    page.get_by_role("slider", name="Size").fill("5")
    with page.expect_response("**/core/**") as asked:
        stroke(page, *OVER_THE_FACE)
    parts = [Part(mask=mask_text(page))]
    core = core_area(StoredSource(cat.pk, "whole").joint_weights(parts))
    assert asked.value.json() == {"core": core}
    page.mouse.move(0, 0)
    # The dashes are white, and nothing else on the canvas has much blue.
    page.wait_for_function(
        """([x0, y0, , y1]) => {
            const canvas = document.querySelector("#canvas");
            const strip = [x0 * canvas.width - 2, y0 * canvas.height, 4, (y1 - y0) * canvas.height];
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            return copy.getImageData(...strip).data.some((value, i) => i % 4 === 2 && value > 220);
        }""",
        arg=core,
    )

    page.keyboard.press("Enter")
    best = page.locator(".hit").first
    expect(best.locator(".name")).to_have_text("trip/cat_pasted.jpg")
    expect(page.locator(".query path[data-runs][d]")).to_have_count(1)
    assert len(page.url) < 2000
    np.testing.assert_allclose(box_on(".core", page.locator(".query")), core, atol=0.002)
    query = Query(references=[Reference(image=cat.pk, parts=parts)], preset="jigsaw", exclude=[cat.pk])
    [match] = answer(query).results[0].matches
    np.testing.assert_allclose(np.clip(box_on(".line", best), 0, 1), match.box, atol=0.01)
    assert min(match.box[:2]) > 0.35

    best.locator(".frame").click()
    expect_parts(page, "Box")
    np.testing.assert_allclose(in_address(page, "box"), [match.box], atol=1e-4)


def test_painting_the_cat_finds_it_with_objects(collection, page):
    page.get_by_alt_text("chelsea.png").click()
    expect(page.get_by_role("radio", name="Point")).to_be_checked()
    expect(page.get_by_role("slider", name="Size")).to_be_hidden()
    page.wait_for_load_state()
    page.get_by_role("radio", name="Brush").check()
    page.get_by_role("slider", name="Size").fill("5")
    drag(page, *OVER_THE_FACE)
    page.keyboard.press("Enter")
    expect(page.locator(".hit .name").first).to_have_text("trip/cat_pasted.jpg")
    assert query_of(page)["preset"] == "objects"
    assert greys_at(page, (0.5, 0.5), (0.05, 0.5)) == [255, 0]
    expect(page.locator(".query .line")).to_have_count(1)
    expect(page.locator(".core")).to_have_count(0)


def test_size_strength_eraser_and_undo(cat, page):
    page.goto(f"/images/{cat.pk}/")
    undo = page.get_by_role("button", name="Undo")
    expect(undo).to_be_disabled()
    spots = (0.3, 0.3), (0.5, 0.3), (0.3, 0.7), (0.3, 0.4), (0.3, 0.8)
    stroke(page, (0.2, 0.3), (0.8, 0.3))
    for key in "2]]":
        page.keyboard.press(key)
    stroke(page, (0.2, 0.7), (0.8, 0.7))
    assert greys_at(page, *spots) == [255, 255, 102, 0, 102]

    page.keyboard.press("e")
    stroke(page, (0.5, 0.3))
    assert greys_at(page, *spots) == [255, 0, 102, 0, 102]
    page.mouse.move(0, 0)
    assert (paint_at(page, (0.7, 0.3)), paint_at(page, (0.5, 0.3))) == ("light", "dark")
    drag(page, (0.05, 0.05))  # It rubs out nothing, so there is nothing to undo.
    with page.expect_navigation():
        page.keyboard.press("ControlOrMeta+z")
    assert greys_at(page, *spots) == [255, 255, 102, 0, 102]
    with page.expect_navigation():
        undo.click()
    assert greys_at(page, *spots) == [255, 255, 0, 0, 0]

    stroke(page, (0.2, 0.3), (0.8, 0.3))
    expect(page.get_by_text("Nothing is painted")).to_be_visible()
    assert "mask" not in page.url


def test_undo_takes_back_every_kind_of_change(cat, page):
    page.goto(f"/images/{cat.pk}/?box=0.1,0.1,0.3,0.3")
    drag(page, (0.5, 0.5))
    page.keyboard.press("l")
    drag(page, (0.6, 0.1), (0.9, 0.1), (0.9, 0.5))
    page.get_by_role("button", name="Remove part 1").click()
    page.keyboard.press("p")
    drag(page, (0.5, 0.9))
    page.keyboard.press("Escape")
    expect_parts(page)
    for names in [
        ("Painted mask", "Lasso", "Region"),
        ("Painted mask", "Lasso"),
        ("Box", "Painted mask", "Lasso"),
        ("Box", "Painted mask"),
        ("Box",),
    ]:
        page.keyboard.press("ControlOrMeta+z")
        expect_parts(page, *names)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()


def test_a_lasso_and_a_mask_survive_reload_search_back_and_edit(cat, page):
    page.goto(f"/images/{cat.pk}/")
    stroke(page, (0.7, 0.2), (0.9, 0.8))
    page.get_by_role("radio", name="Lasso").check()
    drag(page, (0.1, 0.1), (0.5, 0.5))  # A straight line encloses nothing.
    corners = [(0.1, 0.1), (0.5, 0.2), (0.4, 0.9), (0.1, 0.6)]
    stroke(page, *corners)
    np.testing.assert_allclose(in_address(page, "polygon"), [corners], atol=0.003)
    drawn = in_address(page, "polygon"), mask_text(page)

    def expect_the_same():
        expect_parts(page, "Painted mask", "Lasso")
        assert (in_address(page, "polygon"), mask_text(page)) == drawn
        page.mouse.move(0, 0)
        assert [paint_at(page, point) for point in [(0.2, 0.3), (0.9, 0.8), (0.95, 0.1)]] == [
            "clear",
            "light",
            "dark",
        ]

    page.reload()
    expect_the_same()
    search(page)
    expect(page.locator(".query .line")).to_have_count(2)
    expect(page.locator(".hit").first.locator(".line")).to_have_count(2)
    page.go_back()
    expect_the_same()
    page.go_forward()
    page.get_by_role("link", name="Edit").click()
    expect_the_same()

    stroke(page, (0.95, 0.1))
    before, after = greys_of(drawn[1]), greys_of(mask_text(page))
    assert (after[40:] == before[40:]).all()
    assert after.sum() > before.sum()


def test_a_finger_and_a_pen_can_paint_on_a_phone(cat, open_page):
    page = open_page(**PHONE)
    page.get_by_alt_text("chelsea.png").tap()
    drag_finger(page, (0.2, 0.3), (0.5, 0.3), (0.8, 0.3))
    expect_parts(page, "Painted mask")
    page.get_by_role("radio", name="Eraser").tap()
    pen = page.context.new_cdp_session(page)
    for kind, point in [("Pressed", (0.5, 0.1)), ("Moved", (0.5, 0.6)), ("Released", (0.5, 0.6))]:
        where = dict(zip("xy", on_screen(page, point), strict=True))
        event = {"type": f"mouse{kind}", "pointerType": "pen", "button": "left", "clickCount": 1}
        pen.send("Input.dispatchMouseEvent", event | where)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    search(page)
    expect(page.locator(".hit")).to_have_count(5)
    assert greys_at(page, (0.3, 0.3), (0.5, 0.3), (0.7, 0.3), (0.3, 0.7)) == [255, 0, 255, 0]


def test_a_mask_too_intricate_for_an_address_is_made_coarser_and_loses_no_paint(page):
    levels = np.random.default_rng(0).integers(0, 16, (171, 255))
    levels[:, 128:] = 0
    levels[90, 200] = 15
    text = page.evaluate(
        """async (levels) => {
            const { Mask } = await import("/static/js/mask.js");
            return new Mask(255, 171, Uint8Array.from(JSON.parse(levels))).text();
        }""",
        str(levels.ravel().tolist()),
    )
    greys = greys_of(text)
    assert len(text) < 4000
    assert 50 < greys.shape[1] < 255
    right = greys[:, round(0.55 * greys.shape[1]) :]
    assert right[right > 0].tolist() == [255]


def test_a_selection_too_long_for_an_address_says_so_until_it_is_undone(cat, page):
    polygon = ",".join(f"{value:.3f}" for value in np.random.default_rng(0).uniform(0.11, 0.89, 1090))
    page.goto(f"/images/{cat.pk}/?preset=jigsaw&polygon={polygon}")
    expect(page.get_by_role("alert")).to_be_hidden()
    drag(page, (0.1, 0.1), (0.9, 0.3), (0.1, 0.9))
    expect(page.get_by_role("alert")).to_contain_text("too intricate")
    page.keyboard.press("ControlOrMeta+z")
    expect(page.get_by_role("alert")).to_be_hidden()
