"""Text in the cells of a spreadsheet, written and read by the same rules."""

import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_LISTED = re.compile(r'\s*(?:"((?:[^"]|"")*)"\s*(?=[,;|\r\n]|$)|([^,;|\r\n]+))')
# What programs and people put in a cell that has nothing to hold.
_NOTHING = {
    "-",
    "--",
    "?",
    "\u2013",
    "\u2014",
    "#N/A",
    "N/A",
    "n/a",
    "NA",
    "NaN",
    "NULL",
    "null",
    "None",
    "\\N",
}


def guard(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(cell: str) -> str:
    if literal := re.fullmatch(r'="([^"]*)"', cell):  # How Excel is made to keep leading zeros.
        return literal[1]
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def join(names: Iterable[str]) -> str:
    """Several names for one cell. One that `split` would not give back is put in quotes."""
    return ", ".join(
        '"' + name.replace('"', '""') + '"' if name.startswith('"') or split(name) != [name] else name
        for name in names
    )


def split(cell: str) -> list[str]:
    if cell in _NOTHING:
        return []
    names = (quoted.replace('""', '"') or bare for quoted, bare in _LISTED.findall(cell))
    return [name.strip() for name in names if name.strip()]
