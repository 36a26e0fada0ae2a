import csv
import json
import zipfile

import PIL.Image
import pytest
from playwright.sync_api import expect

from catalog import tags
from catalog.models import Image
from search.models import SavedSearch
from search.pages import results
from tests.browser.canvas import PHONE
from tests.indexing import import_now
from tests.search.pages.reading import FACE, query_in, url_of

PASTED = "trip/cat_pasted.jpg"


def face(image):
    return {"image": image.pk, "parts": [{"box": FACE}]}


def hit(page, name):
    return page.locator(".hit", has=page.locator(".name").get_by_text(name, exact=True))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def ids(page):
    page.wait_for_load_state()
    return page.locator(".hit").evaluate_all("(hits) => hits.map((hit) => Number(hit.dataset.image))")


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(results, "PAGE_SIZE", 3)


def test_marks_wait_across_pages_accumulate_and_can_be_cleared(
    collection, page, short_pages, check_accessibility
):
    page.goto(url_of(face(collection["chelsea.png"])))
    first_page = ids(page)
    button(page, "Match 1 is right").click()
    button(page, "Match 2 is right").click()
    button(page, "Match 2 is wrong").click()
    expect(page.locator("#marks p")).to_have_text("1 right, 1 wrong")
    check_accessibility(page)

    page.get_by_role("link", name="Next").click()
    button(page, "Match 4 is wrong").click()
    wrong = [first_page[1], ids(page)[0]]
    button(page, "Search again").click()
    expect(page.get_by_text("Marks: 1 right, 2 wrong")).to_be_visible()
    assert query_in(page.url)["feedback"] == {"right": first_page[:1], "wrong": wrong}
    assert not set(ids(page)) & set(wrong)
    expect(hit(page, PASTED).locator("[data-mark=right]")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#marks")).to_be_hidden()

    button(page, "Match 3 is wrong").click()
    button(page, "Search again").click()
    page.get_by_role("link", name="Clear Marks: 1 right, 3 wrong").click()
    expect(page.locator(".active")).to_have_count(0)
    assert ids(page) == first_page
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)


def test_narrowing_and_collapsing_by_touch_on_a_phone(data_dir, photos, open_page, check_accessibility):
    with PIL.Image.open(photos / PASTED) as pasted:
        pasted.resize((400, 400)).save(photos / "trip" / "cat_small.jpg")
    import_now(photos, ["objects"])
    page = open_page(**PHONE)
    page.goto(url_of(face(Image.objects.get(file__name="chelsea.png"))))
    expect(page.locator(".hit")).to_have_count(6)

    page.get_by_text("Narrow", exact=True).tap()
    page.get_by_label("Folder").fill("trip")
    page.get_by_label("Collapse near-duplicates").tap()
    check_accessibility(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    button(page, "Apply filters").tap()
    expect(page.locator(".hit")).to_have_count(1)
    page.get_by_role("button", name="+1 near-duplicate").tap()
    expect(page.get_by_role("dialog").get_by_role("link")).to_contain_text("trip/cat_")
    check_accessibility(page)
    button(page, "Close").tap()

    page.get_by_role("link", name="Remove Near-duplicates collapsed").tap()
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_text("Narrow").tap()
    page.get_by_label("Keywords").fill("rocket")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No match passes these filters")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="Remove Folder: trip").tap()
    expect(page.locator(".hit .name")).to_have_text(["rocket.jpg"])


def test_settings_stages_and_the_side_by_side_view(
    data_dir, photos, page, check_accessibility, console_errors
):
    with PIL.Image.open(photos / PASTED) as pasted:
        pasted.resize((2048, 2048)).save(photos / PASTED)
    with PIL.Image.open(photos / "chelsea.png") as cat:
        cat.resize((1804, 1200)).save(photos / "chelsea.png", compress_level=1)
    import_now(photos)
    (photos / "chelsea.png").unlink()
    cat = Image.objects.get(file__name="chelsea.png")
    page.goto(url_of({"image": cat.pk, "parts": [{"box": FACE}, {"regions": [0]}]}))

    page.get_by_text("Advanced").click()
    page.get_by_label("same", exact=True).check()
    page.get_by_label("Weight of same").fill("3")
    page.get_by_label("Method").select_option("noa")
    button(page, "Apply settings").click()
    expect(page.locator(".stages div", has_text="Method that ran")).to_contain_text("noa")
    expect(page.get_by_label("Weight of same")).to_be_visible()
    check_accessibility(page)

    refused = page.context.new_page()  # Its status is an error to the console, and rightly so.
    refused.goto(page.url)
    refused.get_by_text("Advanced").click()
    refused.get_by_label("Join features by").select_option("or")
    button(refused, "Apply settings").click()
    expect(refused.locator(".found .blank")).to_contain_text("weights on features need")
    check_accessibility(refused)
    refused.get_by_role("link", name="Back to the matches").click()
    expect(refused).to_have_url(page.url)
    refused.close()
    assert "status of 400" in console_errors.pop()

    hit(page, PASTED).get_by_role("link", name="Compare").click()
    expect(page.get_by_role("columnheader")).to_have_text(["Part", "Objects", "Same", "Combined"])
    expect(page.locator("#joins path:not(.halo)")).to_have_count(2)
    for part in (0, 1):
        for end, side in zip(
            page.locator(f"#joins .part-{part} circle").all(), ("#asked", "#matched"), strict=True
        ):
            dot, outline = end.bounding_box(), page.locator(f"{side} .line.part-{part}").bounding_box()
            for axis, size in (("x", "width"), ("y", "height")):
                assert outline[axis] <= dot[axis] + dot[size] / 2 <= outline[axis] + outline[size]

    matched = page.locator("#matched")
    button(matched, "Full resolution").click()
    expect(matched.locator(".sharp")).to_have_js_property("naturalWidth", 2048)
    assert matched.locator(".sharp").bounding_box()["width"] == pytest.approx(2048, abs=2)
    expect(page.locator("#joins .part-0 circle")).to_have_count(2)  # The zoom went to the match.
    expect(matched.locator(".offline")).to_be_hidden()
    button(page.locator("#asked"), "Zoom in").click()
    expect(page.locator("#asked .offline")).to_be_visible()
    check_accessibility(page)

    page.get_by_role("link", name="Search with this match").click()
    expect(page.locator(".query .filename")).to_have_text(PASTED)


def test_selecting_tagging_exporting_and_saving(collection, page, short_pages, check_accessibility):
    def download(kind):
        page.get_by_label(kind).check()
        with page.expect_download() as started:
            button(page, "Download").click()
        return started.value.path()

    page.goto(url_of(face(collection["chelsea.png"])))
    first_page = ids(page)
    button(page, "Export").click()
    page.get_by_label("How many").fill("4")
    check_accessibility(page)
    rows = list(csv.DictReader(download("CSV").read_text("utf-8-sig").splitlines()))
    assert [int(row["image"]) for row in rows[:3]] == first_page
    assert len(rows) == 4

    button(page, "Select page").click()
    page.get_by_label("Select match 2").uncheck()
    page.get_by_label("Page", exact=True).fill("2")
    page.keyboard.press("Enter")
    page.get_by_label("Select match 5").check()
    chosen = {first_page[0], first_page[2], ids(page)[1]}
    expect(page.locator("#selection p")).to_have_text("3 selected")
    page.get_by_label("Tag for the selection").fill("<i>cats")
    check_accessibility(page)
    button(page, "Add tag").click()
    expect(page.locator(".tagged")).to_have_text(["Tags: <i>cats"])
    assert {
        pk for pk, names in tags.of([image.pk for image in collection.values()]).items() if names
    } == chosen

    button(page, "Export the selection").click()
    coco = json.loads(download("COCO JSON").read_text())
    assert {image["id"] for image in coco["images"]} == chosen
    assert "<i>cats" in [category["name"] for category in coco["categories"]]
    button(page, "Export").click()
    with zipfile.ZipFile(download("ZIP of crops")) as crops:
        assert sum(name.endswith(".jpg") for name in crops.namelist()) == 3

    button(page, "Save").click()
    page.keyboard.type("Cat faces\n")
    expect(page.get_by_text("Saved as “Cat faces”")).to_be_visible()
    assert SavedSearch.objects.get().query["references"] == [face(collection["chelsea.png"])]
