from playwright.sync_api import expect

from catalog.scans import schedule
from tests.catalog.trees import flat, red_and_blue
from tests.indexing import import_now


def test_a_rescans_outcome_appears_by_itself(page, tmp_path, console_errors, check_accessibility):
    folder = red_and_blue(tmp_path / "library")
    import_now(folder, ["whole"])
    flat(folder / "new.png", "lime")
    page.goto("/libraries/")
    page.get_by_role("button", name="Rescan").click()
    expect(page.get_by_text("Waiting for a scan")).to_be_visible()
    with page.expect_response(lambda response: response.status == 502):  # It must not be the last look.
        page.route("**/libraries/", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    schedule.scan_due()
    expect(page.get_by_text("3 files: 1 new")).to_be_visible()
    console_errors[:] = [error for error in console_errors if "502" not in error]
    check_accessibility(page)
    page.get_by_role("link", name="Forget").click()
    expect(page.get_by_text("the originals stay")).to_be_visible()
