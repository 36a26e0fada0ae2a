import io
import unicodedata

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog import tags
from catalog.lookups.narrowing import narrow
from catalog.sheets import cells, reading
from catalog.sheets.reading import SheetError
from catalog.sheets.tagging import import_keywords
from search import exports
from search.results import Result
from tests.catalog.rows import catalogue
from tests.programs import ROOT

CAFE = unicodedata.normalize("NFD", "trip/Café 1.jpg")


@pytest.fixture
def ids(data_dir):
    return catalogue("beach.jpg", CAFE, "a/twin.jpg", "b/twin.jpg")


def imported(text):
    return import_keywords(io.BytesIO(text.encode()))


@pytest.mark.parametrize(
    "text",
    [
        'File,Keywords\nbeach.jpg,"sand, Zoë"\ntrip/Café 1.jpg,dog\n',
        "\ufeffsep=;\r\nFILE NAME;Keywords\r\nbeach.jpg;sand, Zoë\r\n;\r\ntrip\\Café\xa01.jpg;dog",
        "Our photos\r\rKeyword 1\tKeyword 2\tPhoto\rsand\tZoë\tBEACH.JPG\rdog\t#N/A\tCafé 1\r",
        "SourceFile,XMP:Subject\n/nowhere/beach.jpg,sand|Zoë\nZ:\\nowhere\\trip\\Café 1.jpg,dog\n",
        "Folder,File,Tags,Note\n,beach.jpg,sand,x\n,beach.jpg,Zoë\ntrip,Café 1.jpg, dog ,y\n",
        "Id,Tags\n{0}.0,sand;Zoë\n{1},dog\n",
    ],
)
def test_sheets_as_people_save_them_give_the_same_tags(ids, text):
    report = imported(text.format(*ids))

    assert (report.added, report.misses) == (3, [])
    assert list(tags.of(ids).values()) == [["sand", "Zoë"], ["dog"], [], []]
    assert [image.pk for image in narrow(keywords="sand")] == ids[:1]
    assert imported(text.format(*ids)).added == 0


def test_the_manuals_example_imports(data_dir):
    ids = catalogue("2024/Rome/IMG_0412.jpg", "2023/beach.jpg")
    imported((ROOT / "docs" / "formats.md").read_text().split("```csv")[1].split("```")[0])
    assert list(tags.of(ids).values()) == [["fountain", "night"], ["Anna", "dog"]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("File,Tags\nbeach.jpg,ok\nbeach.jpg,Zoë\n".encode("cp1252"), r"not UTF-8 text \(line 3\)"),
        ("File,Tags\nbeach.jpg,ok\n".encode("utf-16"), "CSV UTF-8"),
        (b'File,Tags\nbeach.jpg,ok\nbeach.jpg,"open\n', "Line 3 has a quote"),
        (b"File,Tags\nbeach.jpg,sand,sea\n", "Line 2 .* no heading"),
        (b"File,Tags\nbeach.jpg,ok\nbeach.jpg,#NAME?\n", "Line 3 .* error value"),
        (b"File,Tags\nbeach.jpg,ok\nbeach.jpg;sand\n", "Line 3.* not divided"),
        (b"beach.jpg,sand\n", "No row of headings"),
        (b"File,Tags\n" + b"beach.jpg,ok\n" * 100, "larger than"),
    ],
)
def test_a_malformed_sheet_names_its_cause_and_changes_nothing(ids, monkeypatch, data, cause):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    with pytest.raises(SheetError, match=cause):
        import_keywords(io.BytesIO(data))
    assert tags.names() == []


def test_the_command_lists_rows_that_name_no_photo_or_several(ids, tmp_path):
    sheet, errors = tmp_path / "sheet.csv", io.StringIO()
    sheet.write_text("File,Tags\ntwin.jpg,which\nb/twin.jpg,this\nlost.jpg,none\n")

    with pytest.raises(CommandError, match="not matched"):
        call_command("import_keywords", sheet, stderr=errors)

    assert "Line 2: twin.jpg: 2 photos have this name" in errors.getvalue()
    assert "Line 4: lost.jpg: No photo" in errors.getvalue()
    assert list(tags.of(ids).values()) == [[], [], [], ["this"]]


def test_the_page_reports_as_text(ids, client_as):
    sheet = SimpleUploadedFile("sheet.csv", b"File,Tags\nbeach.jpg,sand\n<b>.jpg,x\n")
    html = client_as("editor").post("/keywords/", {"sheet": sheet}).text

    assert "1 tag added" in html
    assert "Line 3: &lt;b&gt;.jpg" in html


def test_our_own_export_reads_back(data_dir):
    ids, names = catalogue("=same.jpg", "=same.jpg"), ["=1+1", 'a "b"', "Smith, Anna"]
    tags.add_each({ids[1]: names})
    hits = [Result(rank=1, image=pk, path="=same.jpg", distance=0, score=1, matches=[]) for pk in ids]
    data = b"".join(exports.FORMATS["csv"].write(exports.exported(hits)))
    for name in names:
        tags.remove(ids, name)

    assert import_keywords(io.BytesIO(data)).misses == []
    assert list(tags.of(ids).values()) == [[], names]


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.text("a \"',;|=-?", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_names_come_back_from_a_cell(names):
    cell = cells.guard(cells.join(names))
    assert not cell.startswith(("=", "-"))
    assert cells.split(cells.unguard(cell)) == names
