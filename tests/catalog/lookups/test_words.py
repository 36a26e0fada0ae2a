import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog.lookups.words import wanted_by, words_of


def finds(query, text):
    words, wanted = words_of(text), wanted_by(query)
    return bool(wanted) and all(any(first <= word <= last for word in words) for first, last in wanted)


@pytest.mark.parametrize(
    ("text", "found", "not_found"),
    [
        ("2019/beach-day_0042.JPG", ["BEACH day", "42", "0042", "2019", "beach-day_0042.jpg"], ["bea", "4"]),
        ("myHDRShot7b", ["hdr", "shot", "my", "myhdrshot", "7", "b"], ["drs"]),
        ("OldMcDonaldFarmHouse", ["mcdonald", "McDonald", "farmhouse", "donald"], ["oldfarm"]),
        ("Caf\xe9 Stra\xdfe", ["cafe", "CAFE\u0301", "strasse"], ["caf"]),
        ("Cafe\u0301Noir", ["caf\xe9 noir"], ["cafe blanc"]),
        ("Łódź Tromsø İzmir", ["lodz", "tromso", "izmir"], []),
        ("Ёлка ΟΔΌΣ", ["елка", "οδος"], ["ел"]),
        ("東京タワーの夜景2020", ["東京", "タワー", "夜景", "夜", "ﾀﾜｰ", "2020"], ["京都", "京東"]),
        ("東京_京都", ["京都"], ["東京都"]),
        ("がっこう", ["か\u3099っこう"], ["かっこう"]),
        (unicodedata.normalize("NFD", "서울에서"), ["서울"], ["서우"]),
        ("ทะเลสวย", ["สวย"], ["สาย"]),
        ("दिल्ली यात्रा", ["दिल्ली"], ["दिल", "द"]),
        ("مُحَمَّد", ["محمد"], ["حمد"]),
        ("cat🐈🐕", ["🐕", "cat"], ["🐟"]),
    ],
)
def test_what_a_text_is_found_by(text, found, not_found):
    assert [query for query in found + not_found if finds(query, text)] == found


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_finds_itself_in_any_normal_form(text):
    assert words_of(unicodedata.normalize("NFD", text)) == words_of(unicodedata.normalize("NFC", text))
    assert finds(text, text) == bool(words_of(text))


@settings(derandomize=True, deadline=None)
@given(st.text("東京都", min_size=1, max_size=4), st.text("東京都 ", max_size=50))
def test_unspaced_text_is_found_by_its_substrings_alone(query, text):
    assert finds(query, text) == (query in text)
