import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from catalog.models import Image
from search.address import edit_url
from search.query import Query
from tests.browser.canvas import drag, expect_parts, in_address, on_screen, query_of, search
from tests.indexing import stored_region_map


@pytest.fixture
def cat(collection):
    return collection["chelsea.png"]


def card(page, number):
    return page.get_by_role("group", name=f"Part {number}")


def test_regions_are_split_glued_related_and_placed(cat, page, check_accessibility):
    tree = stored_region_map(cat.pk, "objects")
    node = tree.n_leaves
    first, second = tree.leaves_of([node])
    settings = {"filters": {"min_side": 10, "newest": 99}, "feedback": {"wrong": [cat.pk]}, "method": "scan"}
    query = Query(references=[{"image": cat.pk, "parts": [{"regions": [node]}]}], **settings)
    page.goto(edit_url(query))
    page.get_by_role("radio", name="This very thing").check()
    assert in_address(page, "regions") == [[node]]
    assert query_of(page).items() >= settings.items()
    page.get_by_role("button", name="Split").click()
    assert in_address(page, "regions") == [[first], [second]]
    assert query_of(page).keys() == {"references", "preset", "filters", "method"}
    assert query_of(page)["filters"] == {"min_side": 10}
    page.get_by_role("button", name="Glue to part 1").click()
    assert in_address(page, "regions") == [[node]]

    page.goto(f"/images/{cat.pk}/?regions={first}")
    rows, columns = np.nonzero(tree.labels == second)
    middle = len(rows) // 2
    beside = np.add([columns[middle], rows[middle]], 0.5) / tree.labels.shape[::-1]
    page.mouse.click(*on_screen(page, beside))
    assert in_address(page, "regions") == [[node]]
    page.keyboard.press("ControlOrMeta+z")
    page.keyboard.down("Shift")
    page.mouse.click(*on_screen(page, beside))
    page.keyboard.up("Shift")
    assert in_address(page, "regions") == [[first], [second]]

    page.keyboard.press("Escape")
    drag(page, (0.05, 0.1), (0.3, 0.5))
    drag(page, (0.6, 0.1), (0.9, 0.5))
    drag(page, (0.4, 0.7), (0.6, 0.9))
    page.get_by_role("button", name="Add a relation").click()
    expect(page.get_by_label("Relation", exact=True)).to_have_value("left_of")
    page.get_by_label("Relation", exact=True).select_option("near")
    page.get_by_label("First part").select_option(label="3")
    page.get_by_label("Keep this layout").check()
    page.get_by_role("button", name="Remove part 1").click()
    assert in_address(page, "box")[0][0] == pytest.approx(0.6, abs=0.003)
    [reference] = query_of(page)["references"]
    assert (reference["relations"], reference["keep_layout"]) == ([{"parts": [1, 0], "is": "near"}], True)

    card(page, 1).get_by_text("Where").click()
    card(page, 1).get_by_label("Largest size").fill("30")
    outer = card(page, 1).get_by_role("group", name="Outer rectangle")
    outer.get_by_role("button", name="Draw").click()
    check_accessibility(page)
    drag(page, (0.3, 0.01), (1.02, 0.8))
    inner = card(page, 1).get_by_role("group", name="Inner rectangle")
    inner.get_by_role("button", name="Draw").click()
    page.keyboard.press("Escape")
    inner.get_by_label("Left").fill("10")
    page.keyboard.press("Enter")
    expect(page.locator("#complaint")).to_contain_text("must lie within its outer one")
    check_accessibility(page)
    inner.get_by_role("button", name="Unset").click()
    search(page)
    assert (in_address(page, "size"), in_address(page, "inner")) == ([[0, 0.3]], [])
    np.testing.assert_allclose(in_address(page, "outer"), [[0.3, 0.01, 1, 0.8]], atol=0.003)

    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Relation", exact=True)).to_have_value("near")
    card(page, 2).get_by_role("radio", name="Any").check()
    assert in_address(page, "role") == ["any"]
    assert query_of(page)["references"][0].keys() == {"image", "parts"}


def test_the_tray_follows_to_another_photo_only_when_asked(collection, cat, page, check_accessibility):
    page.goto(f"/images/{cat.pk}/?box=0.15,0,0.9,1")
    another = page.get_by_role("button", name="Add from another photo")
    another.click()
    expect(page.get_by_label("Your tray")).to_contain_text("1 part")
    check_accessibility(page)
    page.get_by_alt_text("coffee.png").click()
    expect(page.get_by_role("group", name="coffee.png").get_by_text("Point at what")).to_be_visible()
    drag(page, (0.2, 0.1), (0.8, 0.8))
    expect_parts(page, "Box", "Box")
    expect(card(page, 2)).to_contain_class("part-1")

    card(page, 2).get_by_role("radio", name="Not").check()
    card(page, 1).get_by_role("radio", name="Not").check()
    expect(page.locator("#complaint")).to_contain_text("needs something to find")
    card(page, 1).get_by_role("radio", name="All").check()
    card(page, 1).get_by_label("Weight").fill("1")
    check_accessibility(page)
    page.get_by_role("button", name="Open").click()
    expect(page.locator(".filename")).to_contain_text("chelsea.png")
    page.wait_for_load_state()
    search(page)
    expect(page.locator(".hit .name").first).to_have_text("trip/cat_pasted.jpg")
    first, second = query_of(page)["references"]
    assert first == {"image": cat.pk, "parts": [{"box": [0.15, 0, 0.9, 1], "weight": 2}]}
    assert (second["image"], second["parts"][0]["role"]) == (collection["coffee.png"].pk, "not")

    page.go_back()
    another.click()
    page.get_by_role("button", name="Empty the tray").click()
    expect(page.get_by_label("Your tray")).to_be_hidden()
    page.get_by_alt_text("rocket.jpg").click()
    drag(page, (0.2, 0.1), (0.8, 0.8))
    expect_parts(page, "Box")


def hand_over(page, how, path):
    """Gives whether the page took the file."""
    page.wait_for_load_state()
    return page.evaluate(
        """([how, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))], "photo"));
            const options = { dataTransfer: data, clipboardData: data, bubbles: true, cancelable: true };
            const event = new (how === "paste" ? ClipboardEvent : DragEvent)(how, options);
            return !document.body.dispatchEvent(event);
        }""",
        [how, base64.b64encode(path.read_bytes()).decode()],
    )


def test_a_photo_from_outside_is_dropped_pasted_or_chosen(collection, photos, page, check_accessibility):
    outside = photos / "trip" / "cat_pasted.jpg"
    hand_over(page, "dragenter", outside)
    expect(page.get_by_text("Drop a photo to search with it")).to_be_visible()
    check_accessibility(page)
    with page.expect_navigation(url="**/dropped/*/"):
        hand_over(page, "drop", outside)
    expect(page.locator(".filename")).to_contain_text("not added to the collection. It expires")
    check_accessibility(page)
    drag(page, (0.5, 0.56), (1, 1))
    search(page)
    assert set(page.locator(".hit .name").all_inner_texts()[:2]) == {"chelsea.png", "trip/cat_pasted.jpg"}

    with page.expect_navigation(url="**/dropped/*/"):
        hand_over(page, "paste", photos / "rocket.jpg")
    page.wait_for_load_state()
    with page.expect_navigation(url="**/dropped/*/"):
        page.locator("#admit [type=file]").set_input_files(photos / "coffee.png")
    search(page)
    expect(page.locator(".hit .name").first).to_have_text("coffee.png")
    assert Image.objects.count() == len(collection)

    page.get_by_role("link", name="Upload").click()
    assert not hand_over(page, "paste", outside)
