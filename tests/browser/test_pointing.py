import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import ndimage

from segmentation import ree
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
from tests.indexing import import_now, stored_region_map


@pytest.fixture
def cat(collection):
    return collection["chelsea.png"]


def deep_inside(mask):
    """The point farthest from a mask's edge, as fractions."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), mask.shape)
    return (column + 0.5) / mask.shape[1], (row + 0.5) / mask.shape[0]


def picked(page, tree):
    """The pixels of the address's one part."""
    [regions] = in_address(page, "regions")
    return tree.mask(regions)


def zoom_of(page):
    return int(page.locator("[name=fit] output").inner_text().removesuffix("%"))


def test_hover_previews_an_object_and_the_wheel_keys_and_slider_walk_the_tree(cat, page, check_accessibility):
    tree = stored_region_map(cat.pk, "objects")
    # The leaf that was merged first is a piece of something larger.
    leaf = int(tree.spans[tree.n_leaves, 0])
    chain = [region for region, (start, stop) in enumerate(tree.spans) if start <= leaf < stop]
    point = deep_inside(tree.mask([leaf]))
    page.goto(f"/images/{cat.pk}/")
    check_accessibility(page)

    page.mouse.click(*on_screen(page, point))
    [[thing]] = in_address(page, "regions")
    assert thing in chain[1:-1]
    level, outside = chain.index(thing), deep_inside(~tree.mask([thing]))
    page.mouse.move(0, 0)
    assert (paint_at(page, point), paint_at(page, outside)) == ("clear", "dark")
    slider = page.get_by_role("slider", name="Part to whole")
    for step in (0, len(chain) - 1, level):
        slider.fill(str(step))
        assert in_address(page, "regions") == [[chain[step]]]
    page.get_by_role("button", name="Undo").click()
    expect_parts(page)
    expect(slider).to_be_disabled()

    page.mouse.move(*on_screen(page, point))
    sibling = deep_inside(tree.mask([thing]) & ~tree.mask([chain[level - 1]]))
    assert [paint_at(page, spot) for spot in (point, sibling, outside)] == ["light", "light", "clear"]
    page.mouse.wheel(0, 100)
    paint_at(page, point)  # A wheel's event comes with the next frame.
    assert [paint_at(page, spot) for spot in (point, sibling)] == ["light", "clear"]
    for key in ("ArrowUp", "ArrowUp", "Space"):
        page.keyboard.press(key)
    assert in_address(page, "regions") == [[chain[level + 1]]]
    page.reload()
    slider.fill(slider.get_attribute("max"))
    assert picked(page, tree).all()
    page.mouse.click(*on_screen(page, point))
    expect_parts(page)

    page.mouse.dblclick(*on_screen(page, point))
    expect_parts(page, "Whole photo")
    page.keyboard.press("Escape")
    expect_parts(page)

    page.mouse.move(0, 0)
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft", *["ArrowDown"] * 15, "Space", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".hit")).to_have_count(5)
    [[region]] = in_address(page, "regions")
    assert region < tree.n_leaves


def test_a_zoomed_photo_is_pointed_at_where_it_is_seen(cat, page):
    page.goto(f"/images/{cat.pk}/")
    corner, middle = on_screen(page, (0, 0)), on_screen(page, (0.5, 0.5))
    size = 2 * np.subtract(middle, corner)

    def box_between(start, end):
        page.keyboard.press("Escape")
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end)
        page.mouse.up()
        return in_address(page, "box")[0]

    page.get_by_role("button", name="Zoom in").click()
    page.keyboard.press("+")
    assert zoom_of(page) == 200
    np.testing.assert_allclose(box_between(middle, middle + size / 5), [0.5, 0.5, 0.6, 0.6], atol=0.003)
    page.keyboard.press("m")
    page.mouse.down()
    page.mouse.move(*middle)
    page.mouse.up()
    page.keyboard.press("p")
    np.testing.assert_allclose(box_between(middle, middle + size / 5), [0.6, 0.6, 0.7, 0.7], atol=0.003)
    photo = page.locator(".sharp").bounding_box()
    assert photo["x"] + 0.6 * photo["width"] == pytest.approx(middle[0], abs=2)

    page.keyboard.press("Shift+ArrowLeft")
    assert page.locator(".sharp").bounding_box()["x"] == pytest.approx(photo["x"] + 80, abs=1)

    page.keyboard.press("0")
    spot = on_screen(page, (0.25, 0.5))
    page.mouse.move(*spot)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page.locator("[name=fit] output")).to_have_text("141%")
    np.testing.assert_allclose(box_between(spot, spot + size / 5)[:2], [0.25, 0.5], atol=0.003)


def test_from_the_cat_to_the_pasted_cat_and_back(collection, page):
    page.get_by_alt_text("chelsea.png").click()
    drag(page, (0.9, 0.98), (0.15, 0.02))
    drag(page, (0.7, 0.5), (1.02, 0.9))
    drawn = [[0.15, 0.02, 0.9, 0.98], [0.7, 0.5, 1, 0.9]]
    np.testing.assert_allclose(in_address(page, "box"), drawn, atol=0.003)
    page.get_by_role("button", name="Remove part 2").click()
    page.keyboard.press("Enter")
    best = page.locator(".hit").first
    expect(best.locator(".name")).to_have_text("trip/cat_pasted.jpg")
    page.go_back()
    expect_parts(page, "Box")
    page.go_forward()

    best.locator(".frame").click()
    expect_parts(page, "Region")
    assert (paint_at(page, (0.75, 0.8)), paint_at(page, (0.2, 0.2))) == ("clear", "dark")


def test_a_finger_can_pick_resize_pinch_and_search_on_a_phone(cat, open_page, check_accessibility):
    tree = stored_region_map(cat.pk, "objects")
    page = open_page(**PHONE)
    page.get_by_alt_text("chelsea.png").tap()
    page.touchscreen.tap(*on_screen(page, deep_inside(tree.mask([4]))))
    expect_parts(page, "Region")
    assert picked(page, tree)[tree.labels == 4].all()
    slider = page.get_by_role("slider", name="Part to whole")
    slider.tap(position={"x": slider.bounding_box()["width"] - 3, "y": 14})
    assert picked(page, tree).all()
    slider.tap(position={"x": 3, "y": 14})
    assert in_address(page, "regions") == [[4]]

    fingers = page.context.new_cdp_session(page)
    x, y = on_screen(page, (0.5, 0.5))
    for kind, reach in [("Start", 40), ("Move", 60), ("Move", 80), ("End", 0)]:
        touches = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    expect(page.locator("[name=fit] output")).to_have_text("200%")
    expect_parts(page, "Region")
    drag_finger(page, (0.2, 0.2), (0.4, 0.5), (0.7, 0.8))
    expect_parts(page, "Region", "Box")
    np.testing.assert_allclose(in_address(page, "box"), [[0.35, 0.35, 0.6, 0.65]], atol=0.02)

    page.get_by_role("group", name="Part 2").get_by_role("radio", name="Not").tap()
    check_accessibility(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.get_by_role("button", name="Search", exact=True).tap()
    expect(page.locator(".hit")).to_have_count(5)
    assert in_address(page, "role") == ["not"]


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


def test_presets_and_segmenters_can_be_chosen_and_only_what_works_is_offered(data_dir, photos, page):
    import_now(photos, ["objects", "same", "static"])
    page.reload()
    page.get_by_alt_text("chelsea.png").click()
    page.wait_for_load_state()
    page.get_by_text("Regions and keys").click()
    with page.expect_navigation(url="**segmenter=static"):
        page.get_by_label("Regions by").select_option("static")
    page.mouse.click(*on_screen(page, (0.5, 0.5)))
    page.get_by_role("radio", name="This very thing").check()
    expect(page.locator("#about-preset")).to_contain_text("one particular thing")
    search(page)
    expect(page.locator(".hit .name").first).to_have_text("trip/cat_pasted.jpg")
    assert query_of(page)["preset"] == "same"
    assert query_of(page)["references"][0]["parts"] == [{"regions": [0], "segmenter": "static"}]

    page.go_back()
    page.get_by_text("Where").click()
    page.get_by_label("Smallest size").fill("10")
    page.keyboard.press("Tab")
    expect(page.locator("option[value=static]")).to_be_disabled()
    page.get_by_role("button", name="Undo").click()
    page.get_by_label("Other ways to search").select_option("static")
    expect(page.get_by_text("Where")).to_be_hidden()
    expect_parts(page, "Region")
    search(page)
    expect(page.locator(".hit")).to_have_count(5)
    assert query_of(page)["references"][0]["parts"] == [{"regions": [0]}]
