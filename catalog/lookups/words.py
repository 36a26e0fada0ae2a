"""Cuts names, keywords and tags into the words that keyword search compares, in any script.

Words are UTF-8 bytes, which every database orders alike whatever its collation.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby

MAX_LETTERS = 32  # Words are compared by this much of their beginning.
MAX_HUMPS = 3

# Marks that writers may leave out: European accents, Hebrew and Arabic vowels, and variation selectors.
# The marks of Indic scripts, Thai and kana make other letters, so they stay.
_ACCENTS = re.compile(
    r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]"
)
_STROKED = str.maketrans(
    {
        "\u00f8": "o",
        "\u0142": "l",
        "\u0111": "d",
        "\u0127": "h",
        "\u0131": "i",
        "\u00e6": "ae",
        "\u0153": "oe",
    }
)
# Thai, Lao, Tibetan, Burmese, Khmer, Chinese, Japanese, and Korean, whose particles stick to its words.
_UNSPACED = re.compile(
    r"[\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]"
)


class _Kind(Enum):
    LETTERS = auto()
    DIGITS = auto()
    UNSPACED = auto()


def words_of(text: str) -> set[bytes]:
    """Every word that the text is found by."""
    words: list[str] = []
    for kind, run in _runs(text):
        if kind is _Kind.UNSPACED:  # A word may begin at any character.
            words += (run[start : start + MAX_LETTERS] for start in range(len(run)))
            continue
        humps = _humps(run)
        words.append(run)
        # Neighbouring humps may be one word, as in McDonaldFarm.
        words += ("".join(humps[i : i + n]) for i in range(len(humps)) for n in range(1, MAX_HUMPS + 1))
    return {_fold(word) for word in words}


def wanted_by(query: str) -> set[tuple[bytes, bytes]]:
    """For each word of a query, the first and the last of the stored words that match it."""
    return {(_fold(run), _fold(run) + b"\xff" * (kind is _Kind.UNSPACED)) for kind, run in _runs(query)}


def _runs(text: str) -> Iterator[tuple[_Kind, str]]:
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return ((kind, "".join(run)) for kind, run in groupby(plain, _kind) if kind)


@lru_cache(4096)
def _kind(character: str) -> _Kind | None:
    category = unicodedata.category(character)
    if category == "Nd":
        return _Kind.DIGITS
    if category[0] in "LM":
        return _Kind.UNSPACED if _UNSPACED.match(character) else _Kind.LETTERS
    return _Kind.UNSPACED if category == "So" else None  # Emoji are symbols.


def _humps(run: str) -> list[str]:
    """The pieces of camelCase: "myHDRShot" has "my", "HDR" and "Shot"."""
    starts = [
        i
        for i in range(1, len(run))
        if run[i].isupper() and (run[i - 1].islower() or run[i + 1 : i + 2].islower())
    ]
    return [run[start:end] for start, end in zip([0, *starts], [*starts, len(run)], strict=True)]


def _fold(word: str) -> bytes:
    word = word.casefold().translate(_STROKED)
    return (word.lstrip("0") or "0")[:MAX_LETTERS].encode()
