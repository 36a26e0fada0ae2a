"""Reads the pages about hits as a browser would."""

import base64
import io
import json
import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import PIL.Image

FACE = [0.15, 0.0, 0.9, 1.0]


def url_of(*references, path="/search/", **keys):
    return f"{path}?{urlencode({'q': json.dumps({'references': references, **keys})})}"


def query_in(url):
    return json.loads(parse_qs(urlsplit(url).query)["q"][0])


def labels_from(runs, shape):
    numbers = [int(number) for number in runs.split(",")]
    return np.repeat(numbers[1::2], numbers[::2]).reshape(shape)


def mask_text(greys):
    file = io.BytesIO()
    PIL.Image.fromarray(np.uint8(greys)).save(file, "PNG")
    return base64.urlsafe_b64encode(file.getvalue()).decode().rstrip("=")


def hits(response):
    """The HTML of each hit."""
    assert response.status_code == 200
    return re.findall(r'<li class="hit .*?</li>', response.text, re.DOTALL)


def names(response):
    return [re.search(r'alt="([^"]*)"', hit)[1] for hit in hits(response)]


def link(html, marker):
    found = re.search(rf'{marker} href="([^"]+)"', html)
    return found and unescape(found[1])


def links(html):
    """Each address by its link's words."""
    found = re.findall(r'<a [^>]*?href="([^"]+)"[^>]*>(.*?)</a>', html, re.DOTALL)
    return {unescape(re.sub("<[^>]*>", "", words)).strip(): unescape(url) for url, words in found}


class _Form(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select = {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "select":
            self.select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self.select not in self.values):
            self.values[self.select] = attrs["value"]
        elif tag == "input" and "name" in attrs:
            ticks = attrs.get("type") in ("checkbox", "radio")
            if "checked" in attrs or not ticks:
                self.values[attrs["name"]] = attrs.get("value", "on" if ticks else "")


def form_values(response, action):
    """What the form would send if nobody touched it."""
    form = _Form()
    form.feed(re.search(rf'action="{action}".*?</form>', response.text, re.DOTALL)[0])
    return form.values


def submit(client, response, panel, **changes):
    """None clears a tick."""
    action = f"/search/{panel}/"
    values = {
        name: value for name, value in (form_values(response, action) | changes).items() if value is not None
    }
    response = client.get(action, values)
    return client.get(response["Location"]) if response.status_code == 302 else response
