import json
from urllib.parse import urlencode

from playwright.sync_api import expect

from catalog.models import File, Image


def test_a_folder_is_uploaded_and_what_failed_is_retried(page, photos, console_errors, check_accessibility):
    (photos / "trip/clip.mov").write_bytes(b"a video")
    page.goto("/upload/")
    page.route("**/upload/", lambda route: route.abort(), times=1)
    page.get_by_label("Choose a folder").set_input_files(photos)
    expect(page.locator("#tally")).to_have_text("5 added · 1 skipped · 1 not added")
    console_errors.clear()
    page.get_by_label("Show only what was left out").check()
    expect(page.locator("#receipts li:visible")).to_have_count(2)
    check_accessibility(page)
    page.get_by_role("button", name="Retry 1").click()
    expect(page.locator("#tally")).to_have_text("6 added · 1 skipped")
    assert File.objects.filter(name="photos/trip/cat_pasted.jpg").exists()


def test_a_dropped_folder_is_read_to_its_end(page, tmp_path):
    """A browser lists a folder a hundred entries at a time."""
    (tmp_path / "drop/inner").mkdir(parents=True)
    for number in range(250):
        (tmp_path / f"drop/inner/{number}.xmp").touch()
    page.goto("/upload/")
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path / "drop")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 250, "data": data})
    expect(page.locator("#tally")).to_have_text("250 skipped")
    expect(page.get_by_text("drop/inner/249.xmp")).to_have_count(1)


def test_photos_are_removed_and_brought_back(page, collection, check_accessibility):
    page.reload()
    tiles = page.locator("#grid img")
    page.get_by_role("button", name="Select", exact=True).click()
    page.locator(".choose").nth(0).click()
    page.locator(".choose").nth(2).click(modifiers=["Shift"])
    check_accessibility(page)
    page.get_by_role("button", name="Remove photos").click()
    expect(tiles).to_have_count(3)
    page.get_by_role("button", name="Undo").click()
    expect(tiles).to_have_count(6)

    page.get_by_alt_text("rocket.jpg").click()
    page.get_by_role("button", name="Remove this photo").click()
    expect(tiles).to_have_count(5)
    page.get_by_role("link", name="Removed", exact=True).click()
    check_accessibility(page)
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("Nothing to restore")).to_be_visible()

    page.goto(
        "/search/?" + urlencode({"q": json.dumps({"references": [{"image": collection["rocket.jpg"].pk}]})})
    )
    hit = page.locator(f".hit[data-image='{collection['coffee.png'].pk}']")
    hit.hover()
    hit.locator(".pick input").check()
    page.get_by_role("button", name="Remove photos").click()
    expect(page.locator("#undo")).to_contain_text("1 photo moved")
    expect(hit).to_have_count(0)
    expect(page.locator("#selection")).to_be_hidden()
    page.locator("#undo button").click()
    expect(hit).to_have_count(1)
    assert Image.objects.visible().count() == 6
