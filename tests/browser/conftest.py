import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from rbir_site.accounts import owner_link
from tests.programs import find_program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# In every frame, and also for violations that leave nothing in the console.
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) => console.error(
    `CSP: ${event.violatedDirective} blocked ${event.blockedURI} in ${event.sourceFile}`))"""


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright keeps an event loop running in this thread until it is stopped."""
    executable = find_program("chromium")
    expect.set_options(timeout=20_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes that loop for async code and would refuse the database.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)
        connections.close_all()


@pytest.fixture
def console_errors():
    """Of every page of the test, violations of the Content-Security-Policy included. Any fails the test."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def open_page(browser, live_server, data_dir, client_as, settings, console_errors):
    """Opens pages that the printed link has signed in, or with `role` as that role or as "anonymous"."""
    contexts = []

    def open_page(role=None, **options):
        context = browser.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("weberror", lambda failure: console_errors.append(failure.error.stack))
        context.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
        if role not in (None, "anonymous"):
            cookie = client_as(role).cookies[settings.SESSION_COOKIE_NAME]
            context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
        page = context.new_page()
        page.goto("/" if role else owner_link())
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(open_page):
    return open_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def check_accessibility():
    """Fails on what axe-core finds serious or critical, in the light theme or the dark."""

    def check(page):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            findings = [
                (scheme, violation["id"], node["target"], node["failureSummary"])
                for violation in Axe().run(page).response["violations"]
                if violation["impact"] in ("serious", "critical")
                for node in violation["nodes"]
            ]
            assert not findings

    return check
