import pytest
from django.contrib import admin
from django.urls import reverse
from playwright.sync_api import expect

PASSWORD = "seven purple herons"
PHONE = {"width": 320, "height": 640}


def test_an_admin_adds_an_editor_who_signs_in_and_out(open_page, check_accessibility):
    page = open_page("admin")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Accounts").click()
    page.get_by_role("link", name="Add user").first.click()
    page.get_by_label("Username").fill("new")
    page.get_by_label("Role").select_option("editor")
    page.locator("#id_password1").fill(PASSWORD)
    page.locator("#id_password2").fill(PASSWORD)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_be_visible()

    page = open_page("anonymous", viewport=PHONE)
    check_accessibility(page)
    page.get_by_label("Username").fill("new")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Menu").click()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(page.get_by_role("link", name="Accounts")).to_have_count(0)
    page.get_by_role("link", name="Password").click()
    page.get_by_role("button", name="Menu").click()
    check_accessibility(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_policy_stops_an_inline_script_and_the_tests_hear_of_it(page, console_errors):
    with page.expect_console_message(lambda message: message.text.startswith("CSP: script-src")):
        page.evaluate("""() => document.body.append(
            Object.assign(document.createElement("script"), { textContent: "window.ran = true" }))""")
    assert page.evaluate("window.ran") is None
    assert console_errors
    console_errors.clear()


def test_no_page_of_the_menu_or_the_admin_violates_the_policy(collection, page):
    addresses = page.locator("nav[aria-label=Main] a").evaluate_all("links => links.map(link => link.href)")
    for model, model_admin in admin.site._registry.items():
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        addresses.append(listing)
        if row := model_admin.model.objects.first():
            addresses.append(f"{listing}{row.pk}/change/")
    library = collection["chelsea.png"].file.library_id
    addresses += ["/admin/password_change/", f"/admin/catalog/library/{library}/delete/", "/api/"]
    for address in addresses:
        response = page.goto(address)
        assert response.ok, address
        assert "default-src 'self'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("role", ["anonymous", "viewer"])
def test_those_who_cannot_edit_search_and_export_with_no_dead_control(collection, open_page, settings, role):
    settings.PUBLIC = True
    page = open_page(role)

    def form_targets():
        return set(
            page.locator("form[method=post]").evaluate_all("all => all.map(f => f.getAttribute('action'))")
        )

    targets = form_targets()
    page.goto(f"/images/{collection['chelsea.png'].pk}/")
    targets |= form_targets()
    page.get_by_role("button", name="Search", exact=True).click()
    page.get_by_role("button", name="Select page").click()
    targets |= form_targets()
    assert targets == {"/dropped/", "/export/"} | ({"/saved/new/", "/logout/"} if role == "viewer" else set())
    page.get_by_role("button", name="Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "cat_pasted.jpg" in download.value.path().read_text()
