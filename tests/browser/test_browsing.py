from playwright.sync_api import expect

from catalog import tags
from tests.indexing import import_now


def test_photos_are_tagged_and_found_by_tag_folder_and_keywords(
    collection, photos, page, check_accessibility
):
    page.reload()
    page.get_by_alt_text("rocket.jpg").click()
    field, chips = page.get_by_role("combobox", name="Add a tag"), page.locator("#tagging li")
    page.wait_for_load_state()
    page.locator("summary", has_text="Tags").click()
    for count, name in enumerate(["<b>Caf\xe9", "typo"], 1):
        field.fill(name)
        field.press("Enter")
        expect(chips).to_have_count(count)
    page.get_by_role("button", name="Remove the tag typo").click()
    expect(chips).to_have_text(["<b>Caf\xe9"])
    check_accessibility(page)
    assert tags.names() == ["<b>Caf\xe9"]

    chips.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Caf\xe9")
    expect(page.locator("#grid img")).to_have_attribute("alt", "rocket.jpg")
    page.get_by_label("Breadcrumbs").get_by_role("link", name="Photos").click()
    expect(page.get_by_label("Folders and tags").get_by_role("link")).to_have_text(["trip 1", "<b>Caf\xe9 1"])
    check_accessibility(page)

    page.get_by_role("link", name="trip 1").click()
    expect(page.locator("#grid img")).to_have_attribute("alt", "trip/cat_pasted.jpg")
    page.get_by_role("searchbox").fill("cafe")
    page.get_by_role("searchbox").press("Enter")
    expect(page.get_by_text("No photo here has these words")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="Search all photos").click()
    expect(page.locator("#grid img")).to_have_attribute("alt", "rocket.jpg")

    # An import adds only what matches to the open page.
    for name in ("cafe.png", "other.png"):
        (photos / name).write_bytes((photos / "coffee.png").read_bytes() + name.encode())
    page.mouse.move(0, 0)
    import_now(photos)
    expect(page.locator("#summary")).to_have_text("2 photos")
    expect(page.locator("#grid img")).to_have_count(2)
