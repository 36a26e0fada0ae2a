import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import ndimage

from search.references import stored_region_map
from segmentation import ree
from tests.browser.canvas import PHONE, drag, drag_finger, expect_parts, in_address, on_screen, paint_at


@pytest.fixture
def cat(collection):
    return collection["chelsea.png"]


def deep_inside(mask):
    """The point farthest from a mask's edge, as fractions."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), mask.shape)
    return (column + 0.5) / mask.shape[1], (row + 0.5) / mask.shape[0]


def inside_region(image, region):
    return deep_inside(stored_region_map(image.pk, "objects").labels == region)


def test_hover_highlights_and_clicks_toggle_the_region_under_the_pointer(cat, page):
    page.get_by_alt_text("chelsea.png").click()
    first, second = inside_region(cat, 2), inside_region(cat, 9)
    page.mouse.move(*on_screen(page, first))
    assert (paint_at(page, first), paint_at(page, second)) == ("light", "clear")

    page.mouse.click(*on_screen(page, first))
    page.mouse.move(0, 0)
    expect_parts(page, "1 region")
    assert (paint_at(page, first), paint_at(page, second)) == ("clear", "dark")

    page.mouse.click(*on_screen(page, second))
    expect_parts(page, "2 regions")
    page.mouse.click(*on_screen(page, first))
    expect_parts(page, "1 region")
    assert in_address(page, "regions") == [[9]]

    page.mouse.dblclick(*on_screen(page, first))
    expect_parts(page, "Whole photo")
    assert in_address(page, "regions") == [list(range(stored_region_map(cat.pk, "objects").n_leaves))]
    page.keyboard.press("Escape")
    expect_parts(page)


def test_boxes_combine_with_regions_and_survive_a_search(cat, page):
    page.goto(f"/images/{cat.pk}/?regions=3")
    drag(page, (0.6, 0.7), (0.2, 0.1))
    drag(page, (0.7, 0.5), (1.02, 0.9))
    expect_parts(page, "1 region", "Box 1", "Box 2")
    drawn = [[0.2, 0.1, 0.6, 0.7], [0.7, 0.5, 1, 0.9]]
    np.testing.assert_allclose(in_address(page, "box"), drawn, atol=0.003)

    page.get_by_role("button", name="Remove Box 1").click()
    page.keyboard.press("Enter")
    expect(page.locator(".query .line")).to_have_count(2)
    np.testing.assert_allclose(in_address(page, "box"), drawn[1:], atol=0.003)

    page.go_back()
    expect_parts(page, "1 region", "Box 1")
    page.go_forward()
    page.get_by_role("link", name="Edit selection").click()
    expect_parts(page, "1 region", "Box 1")


def test_from_the_cat_to_the_pasted_cat_outlined_and_back(collection, page):
    page.get_by_alt_text("chelsea.png").click()
    drag(page, (0.15, 0.02), (0.9, 0.98))
    page.get_by_role("button", name="Search").click()
    best = page.locator(".hit").first
    expect(best.locator(".name")).to_have_text("trip/cat_pasted.jpg")

    expect(best.locator("path[d]")).to_have_count(1)
    line, photo = best.locator(".line").bounding_box(), best.locator("img").bounding_box()
    assert line["width"] > 0.1 * photo["width"]
    assert line["x"] > photo["x"] + 0.4 * photo["width"]
    assert line["y"] > photo["y"] + 0.45 * photo["height"]

    best.locator(".frame").click()
    expect(page.locator("#parts .name")).to_contain_text(["region"])
    [[region]] = in_address(page, "regions")
    matched = stored_region_map(collection["trip/cat_pasted.jpg"].pk, "objects").mask([int(region)])
    assert (paint_at(page, deep_inside(matched)), paint_at(page, (0.2, 0.2))) == ("clear", "dark")
    page.go_back()
    best.get_by_role("link", name="Search with match 1").click()
    expect(best.locator(".name")).to_have_text("chelsea.png")


def test_the_keyboard_alone_can_search(cat, page):
    page.goto(f"/images/{cat.pk}/")
    page.locator("#canvas").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Space", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".hit")).to_have_count(5)
    assert in_address(page, "regions") == [[1]]


def test_a_finger_can_search_on_a_phone(cat, open_page):
    page = open_page(**PHONE)
    page.get_by_alt_text("chelsea.png").tap()
    page.touchscreen.tap(*on_screen(page, inside_region(cat, 4)))
    expect_parts(page, "1 region")

    drag_finger(page, (0.2, 0.2), (0.4, 0.5), (0.7, 0.8))
    expect_parts(page, "1 region", "Box 1")
    np.testing.assert_allclose(in_address(page, "box"), [[0.2, 0.2, 0.7, 0.8]], atol=0.01)

    page.get_by_role("button", name="Search").click()
    expect(page.locator(".hit")).to_have_count(5)
    assert in_address(page, "regions") == [[4]]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


@pytest.mark.parametrize("seed", range(3))
def test_an_outline_encloses_its_regions_pixels(page, seed):
    # Blobs with holes and islands, and a chequered patch whose pixels meet only at corners.
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(4, 60, 80)), (0, 4, 4))
    labels = noise.argmax(axis=0).astype(np.uint8)
    labels[:6, :6] = np.indices((6, 6)).sum(axis=0) % 2
    enclosed = page.evaluate(
        """async (runs) => {
            const { labelsOf, RegionMap } = await import("/static/js/region-map.js");
            const labels = labelsOf({ width: 80, height: 60, runs });
            const path = new Path2D(new RegionMap(80, 60, labels).outline([0, 2]));
            const context = new OffscreenCanvas(80, 60).getContext("2d");
            const encloses = (_, i) => context.isPointInPath(path, (i % 80) + 0.5, Math.floor(i / 80) + 0.5);
            return Array.from({ length: 80 * 60 }, encloses);
        }""",
        ree.runs_text(labels),
    )
    mask = np.isin(labels, [0, 2])
    wrong = np.reshape(enclosed, mask.shape) != mask
    on_an_edge = ndimage.minimum_filter(mask, 3) != ndimage.maximum_filter(mask, 3)
    # Smoothing may cut a corner, and no more.
    assert not wrong[~on_an_edge].any()
    assert wrong.sum() < 0.1 * on_an_edge.sum()


def test_any_indexed_preset_and_any_segmenter_can_be_chosen(cat, page):
    page.get_by_alt_text("chelsea.png").click()
    expect(page.get_by_label("Find").locator("option")).to_have_text(
        ["Things of this kind", "This very thing"]
    )
    page.wait_for_load_state()
    with page.expect_navigation(url="**segmenter=static"):
        page.get_by_label("Regions by").select_option("static")
    page.mouse.click(*on_screen(page, (0.5, 0.5)))
    assert in_address(page, "regions") == [[0]]

    page.get_by_label("Find").select_option("same")
    expect(page.locator("#about-preset")).to_contain_text("one particular thing")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".hit .name").first).to_have_text("trip/cat_pasted.jpg")
    assert page.url.endswith("regions=0&preset=same&segmenter=static")
