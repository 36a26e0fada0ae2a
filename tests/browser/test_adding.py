import base64

from playwright.sync_api import expect

from catalog import samples
from catalog.importing import folder_library, scan
from catalog.models import File
from catalog.pages import browsing
from tests.indexing import import_now, index_now


def drop(page, files):
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, data] of files) {
                transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
            }
            return transfer;
        }""",
        [[name, base64.b64encode(data).decode()] for name, data in files.items()],
    )
    for event in ("dragover", "drop"):
        page.dispatch_event("#upload", event, {"dataTransfer": transfer})


def test_dropped_and_chosen_files_each_get_a_result(page, photos, check_accessibility):
    page.get_by_role("link", name="Upload photos").click()
    page.wait_for_url("**/upload/")
    files = {name: (photos / name).read_bytes() for name in ("rocket.jpg", "coffee.png", "chelsea.png")}
    files |= {"<b>cat.jpg": (photos / "trip/cat_pasted.jpg").read_bytes(), "notes.jpg": b"no photo"}
    drop(page, files)
    expect(page.locator("#tally")).to_have_text("4 added · 1 not added")
    expect(page.locator("#receipts .name")).to_have_text(list(files))
    expect(page.locator("[data-state=refused] .name")).to_have_text("notes.jpg")
    check_accessibility(page)

    page.get_by_label("Choose photos").set_input_files([photos / "rocket.jpg", photos / "astronaut.png"])
    expect(page.locator("#tally")).to_have_text("5 added · 1 already uploaded · 1 not added")
    index_now()
    page.get_by_role("link", name="See the photos").click()
    expect(page.locator("#grid img")).to_have_count(5)


def test_upload_works_without_javascript(open_page, photos):
    page = open_page(java_script_enabled=False)
    page.goto("/upload/")
    page.get_by_label("Choose photos").set_input_files([photos / "rocket.jpg", photos / "coffee.png"])
    page.get_by_role("button", name="Upload the chosen photos").click()
    expect(page.locator("#receipts .message")).to_have_text(["Added", "Added"])
    assert File.objects.count() == 2


def test_an_import_fills_the_page_and_then_offers_the_rest(page, photos, monkeypatch, check_accessibility):
    monkeypatch.setattr(browsing, "PAGE_SIZE", 4)
    page.reload()
    scan(folder_library(photos, None))
    expect(page.locator("#activity")).to_contain_text("6 waiting")
    expect(page.get_by_text("on their way")).to_be_visible()
    check_accessibility(page)

    index_now()
    expect(page.locator("#summary")).to_have_text("6 photos")
    expect(page.locator("#grid img")).to_have_count(4)
    expect(page.locator("#activity .toast, #no-photos")).to_have_count(0)

    page.get_by_role("link", name="Show 2 new photos").click()
    expect(page.get_by_role("link", name="Older")).to_be_visible()


def test_new_photos_do_not_move_the_one_under_the_pointer(page, photos):
    import_now(photos / "trip")
    page.reload()
    tile = page.get_by_alt_text("cat_pasted.jpg")
    tile.hover()
    place = tile.bounding_box()
    import_now(photos)
    expect(page.get_by_role("link", name="Show 5 new photos")).to_be_visible()
    assert tile.bounding_box() == place

    page.mouse.move(0, 0)
    expect(page.locator("#grid img")).to_have_count(6)
    expect(page.locator("#newer")).to_be_hidden()


def test_the_samples_leave_an_open_page(page, photos, monkeypatch):
    monkeypatch.setattr(samples, "NAMES", {"coins.png"})
    samples.add()
    index_now()
    page.reload()
    expect(page.locator("#samples")).to_be_visible()
    import_now(photos / "trip")
    expect(page.get_by_alt_text("cat_pasted.jpg")).to_be_visible()
    expect(page.locator("#samples, [alt='coins.png']")).to_have_count(0)


def test_a_page_that_has_been_signed_out_says_so(page):
    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("signed out")
