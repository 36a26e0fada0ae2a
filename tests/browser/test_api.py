from playwright.sync_api import expect


def test_a_request_can_be_tried_from_the_openapi_page(page, live_server):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/")
    operation = page.locator("#operations-searching-search_batch")
    operation.get_by_role("button", name="/api/search/batch").first.click()
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text("Nothing is indexed yet")
    assert all(url.startswith((live_server.url, "data:")) for url in requested)


def test_a_token_is_made_and_revoked(page, check_accessibility):
    page.goto("/tokens/")
    page.get_by_role("textbox", name="Name").fill("scanner")
    page.get_by_role("button", name="Make a token").click()
    expect(page.get_by_role("code")).to_contain_text("rbir_")
    check_accessibility(page)
    page.get_by_role("button", name="Revoke scanner").click()
    expect(page.get_by_text("Revoked “scanner”.")).to_be_visible()
    expect(page.get_by_role("code")).to_have_count(0)
