import io
import json
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from search.management.batches import entries
from tests.indexing import import_now

QUERIES = [
    {"references": [{"image": 1, "parts": [{"box": [0, 0, 0.5, 0.5]}, {"regions": [3]}]}], "k": 2},
    {"references": [{"image": 2}], "filters": {"keywords": "café }"}},
]
FIRST, SECOND = (json.dumps(query, ensure_ascii=False) for query in QUERIES)


def read(text):
    return list(entries(io.StringIO(text)))


def run(batch):
    out = io.StringIO()
    call_command("search", "--batch", str(batch), "-k", "1", stdout=out)
    return [json.loads(line)["results"][0]["path"] for line in out.getvalue().splitlines()]


@pytest.mark.parametrize(
    "text",
    [
        f"\n  {FIRST}\n \n\n  {SECOND}",
        FIRST.replace(', "k"', ',\n "k"') + "\n" + SECOND,
        FIRST.replace('}], "k"', '}\n], "k"').replace(', {"regions"', ',\n  {"regions"') + "\n" + SECOND,
        "\n" + json.dumps(QUERIES),
        json.dumps(QUERIES, indent=2),
        f"[\n{FIRST},\n{SECOND}\n]\n",
        *("\n".join(json.dumps(query, indent=indent) for query in QUERIES) for indent in (2, "\t")),
    ],
)
def test_every_layout_gives_the_same_queries(text):
    assert [entry.fields for entry in read(text)] == QUERIES


@settings(derandomize=True, max_examples=100)
@given(st.integers(1, len(FIRST) - 1))
def test_a_line_that_is_cut_short_takes_no_other_with_it(length):
    cut, whole = read(f"{FIRST[:length]}\n{SECOND}\n")
    assert (cut.place, bool(cut.fault)) == ("Line 1", True)
    assert (whole.place, whole.fields) == ("Line 2", QUERIES[1])


def test_a_fault_names_its_line():
    [entry] = read(f"\n[{FIRST},\n{SECOND},\n]")
    assert entry.place == "Line 2"
    assert "line 3" in entry.fault or "line 4" in entry.fault  # Python 3.13 points at the comma.
    comment, *queries = read(f"// Mine\n{json.dumps(QUERIES, indent=2)}")
    assert "line 1" in comment.fault
    assert [query.fields for query in queries] == QUERIES
    assert "'k' is given twice" in read('{"k": 1, "k": 2}')[0].fault


def test_a_line_is_answered_before_the_next_is_read():
    lines = iter([FIRST, SECOND])
    assert next(entries(lines)).fields == QUERIES[0]
    assert list(lines) == [SECOND]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"\xef\xbb\xbf\r\n", "is empty"), (b"[]", "is empty")]
    + [(SECOND.encode(encoding), "not UTF-8") for encoding in ("utf-16", "cp1252")],
)
def test_a_file_without_queries_says_why(data_dir, tmp_path, content, cause):
    (tmp_path / "batch").write_bytes(content)
    with pytest.raises(CommandError, match=cause):
        run(tmp_path / "batch")


def test_files_are_found_from_the_working_directory_and_then_beside_the_batch(
    data_dir, photos, tmp_path, monkeypatch
):
    import_now(photos, ["whole"])
    monkeypatch.chdir(tmp_path)
    Path("coffee.png").write_bytes((photos / "rocket.jpg").read_bytes())
    (photos / "caf\u00e9.png").write_bytes((photos / "chelsea.png").read_bytes())
    names = ["coffee.png", "astronaut.png", "cafe\u0301.png"]
    lines = [json.dumps({"references": [{"file": name}]}) for name in names]
    (photos / "batch.jsonl").write_text("\n".join(lines), newline="\r")
    assert run(photos / "batch.jsonl") == ["rocket.jpg", "astronaut.png", "chelsea.png"]
