"""The manual's pages, and the examples on them."""

import re

from tests.programs import ROOT

DOCS = ROOT / "docs"
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name):
    return PAGES[DOCS / f"{name}.md"]


def blocks(*languages, texts=None):
    found = (block for text in texts or PAGES.values() for block in _BLOCK.findall(text))
    return [code for language, code in found if language in languages]


def prose(text):
    return _BLOCK.sub("", text)


def spans(text):
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def rows(text):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line[:2] == "| "
    ]
