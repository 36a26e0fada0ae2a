import re
from pkgutil import resolve_name

import pytest

from search import query
from segmentation import decode
from tests.programs import ROOT

TEXT = (ROOT / "docs" / "limits.md").read_text()
ROWS = re.findall(r"\| ([\d,]+)( [MG]iB|) \| `([\w.]+)` \|$", TEXT, re.MULTILINE)
UNITS = {"": 1, " MiB": 2**20, " GiB": 2**30}


@pytest.mark.parametrize(("number", "unit", "name"), ROWS)
def test_the_manual_states_the_limit_that_the_code_has(number, unit, name):
    assert resolve_name(name) == int(number.replace(",", "")) * UNITS[unit]


def test_every_row_is_checked_and_every_limit_on_files_and_queries_has_one():
    assert len(ROWS) == TEXT.count("\n| ") - TEXT.count("\n| What |")
    stated = {name.rpartition(".")[2] for _, _, name in ROWS}
    assert {name for name in vars(query) | vars(decode) if name.startswith("MAX_")} <= stated
