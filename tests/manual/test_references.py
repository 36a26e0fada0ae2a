"""What the manual points at is there."""

import re

import pytest

from tests.manual.pages import DOCS, PAGES, page, prose, rows, spans
from tests.programs import ROOT

SOURCE = re.compile(
    r"(benchmarks|catalog|deploy|experiments|rbir_site|scripts|search|segmentation|static)/\S*"
)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(path):
    for link in re.findall(r"\]\((?!https://)(.*?)\)", prose(PAGES[path])):
        file, _, anchor = link.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def test_every_link_and_anchor_resolves():
    broken = [
        f"{path.name}: {target.name}#{anchor}"
        for path in PAGES
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(PAGES[target]))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(DOCS.glob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_every_source_file_that_is_named_exists():
    named = {span for text in PAGES.values() for span in spans(text) if SOURCE.fullmatch(span)}
    paths = {
        name for name in named if "::" not in name and not re.search(r"/(test_\w+\.py|batch|photo)$", name)
    }
    assert len(paths) > 50
    assert not [path for path in paths if not (ROOT / path).exists()]


def test_every_test_in_the_map_of_the_papers_exists():
    sections = [row for row in rows(page("papers")) if len(row) == 4 and row[0] != "Section"]
    assert len(sections) > 50
    for section, code, test, differs in sections:
        if not (code and test):
            assert differs.startswith("Left out"), section
            continue
        file, _, name = test.strip("`").partition("::")
        assert f"\ndef test_{name and name + '('}" in (ROOT / "tests" / file).read_text(), section


@pytest.mark.parametrize("folder", ["benchmarks", "catalog", "deploy", "rbir_site", "search", "segmentation"])
def test_every_page_that_the_code_cites_exists(folder):
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in {".py", ".env", ".service"}]
    cited = {name for path in files for name in re.findall(r"docs/\w+\.md", path.read_text())}
    assert not [name for name in cited if not (ROOT / name).exists()]
