"""Works the image page as a person does. Points are fractions of the photo."""

import json
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


def on_screen(page, point):
    box = page.locator("#canvas[width]").bounding_box()
    return box["x"] + point[0] * box["width"], box["y"] + point[1] * box["height"]


def drag(page, start, *points):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    for point in points:
        page.mouse.move(*on_screen(page, point), steps=4)
    page.mouse.up()


def drag_finger(page, start, *points):
    finger = page.context.new_cdp_session(page)
    for kind, point in [("Start", start), *(("Move", point) for point in points), ("End", None)]:
        touches = [dict(zip("xy", on_screen(page, point), strict=True))] if point else []
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})


def paint_at(page, point):
    """What the canvas has put over the photo there."""
    *colour, alpha = page.evaluate(
        """async ([x, y]) => {
            await new Promise(requestAnimationFrame);
            const canvas = document.querySelector("#canvas");
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.floor(x * canvas.width), -Math.floor(y * canvas.height));
            return [...copy.getImageData(0, 0, 1, 1).data];
        }""",
        [float(value) for value in point],
    )
    return "clear" if alpha == 0 else "light" if max(colour) > 128 else "dark"


def query_of(page):
    return json.loads(parse_qs(urlsplit(page.url).query)["q"][0])


def in_address(page, kind):
    """The first photo's parts of one kind."""
    page.evaluate("0")  # Lets the news of a replaced address arrive.
    return [part[kind] for part in query_of(page)["references"][0].get("parts", []) if kind in part]


def search(page):
    page.get_by_role("button", name="Search", exact=True).click()
    page.wait_for_url("**/search/?*")


def expect_parts(page, *names):
    expect(page.locator("#parts .name")).to_have_text(list(names))
