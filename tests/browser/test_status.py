from playwright.sync_api import expect

from catalog import heartbeat
from catalog.importing import folder_library, scan
from catalog.models import Worker
from tests.indexing import index_now


def test_the_page_follows_an_import_and_controls_it(page, photos, check_accessibility):
    (photos / "notes.jpg").write_text("text")
    scan(folder_library(photos, ["whole"]))
    page.goto("/status/")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_contain_text("paused")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#presets")).to_contain_text("0 of 7")

    page.get_by_role("button", name="Pause").focus()
    heartbeat.beat("nas:7", Worker.Driver.LOCAL)
    index_now()
    expect(page.locator("#presets")).to_contain_text("6 of 6")
    expect(page.locator("#workers")).to_contain_text("nas:7")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    check_accessibility(page)

    page.locator("#failures").get_by_role("button", name="Retry", exact=True).click()
    expect(page.get_by_text("Queued 1 file.")).to_be_visible()
    page.get_by_role("button", name="Reindex").click()
    expect(page.get_by_text("Queued 7 files.")).to_be_visible()
