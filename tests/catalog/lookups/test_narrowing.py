from datetime import UTC, date, datetime

import pytest

from catalog import tags
from catalog.changes import set_missing
from catalog.lookups import folders
from catalog.lookups.narrowing import narrow
from catalog.models import File, Tag
from tests.catalog.rows import catalogue

pytestmark = pytest.mark.usefixtures("data_dir")


def ids(**filters):
    return sorted(narrow(**filters).values_list("pk", flat=True))


def test_all_words_must_match_whatever_their_source():
    [beach] = catalogue("Italy/beachDay.jpg", embedded_keywords=["Caf\xe9 del Mar"])
    town, tokyo = catalogue("Italy/town.jpg", "東京の夜景.jpg")
    tags.add([beach, tokyo], "Best of")
    assert ids(keywords="italy") == [beach, town]
    assert ids(keywords="ITALY day cafe best") == [beach]
    assert ids(keywords="夜景 best") == [tokyo]
    assert ids(keywords="town best") == []
    assert ids(keywords="  ") == [beach, town, tokyo]


@pytest.mark.parametrize("text", ["%", "_", "\0", "\ud800", "' OR 1=1 --"])
@pytest.mark.parametrize("field", ["keywords", "folder", "tags"])
def test_odd_text_finds_nothing(field, text):
    tags.add(catalogue("a/b.jpg"), "c")
    assert ids(**{field: [text] if field == "tags" else text}) == []


def test_the_last_of_very_many_words_counts_too():
    words = [chr(0x4E00 + number) for number in range(501)]
    whole, _ = catalogue(" ".join(words), " ".join(words[:-1]))
    assert ids(keywords=" ".join(words)) == [whole]


def test_a_folder_takes_in_its_subfolders_and_not_its_namesakes():
    top, deep, *_ = catalogue("trip/a.jpg", "trip/Cafe\u0301/b.jpg", "trip2/c.jpg", "x/trip/d.jpg", "e.jpg")
    assert ids(folder="trip") == ids(folder="/trip/") == [top, deep]
    assert ids(folder="trip/Caf\xe9") == [deep]
    assert len(ids(folder="/")) == 5
    assert folders.subfolders("") == [("trip", 2), ("trip2", 1), ("x", 1)]
    assert folders.subfolders("trip") == [("Caf\xe9", 1)]


def test_dates_and_sizes_include_their_ends():
    [early] = catalogue("a", taken_at=datetime(2020, 5, 1, tzinfo=UTC), width=100, height=400)
    [late] = catalogue("b", taken_at=datetime(2020, 5, 2, 23, 59, 59, tzinfo=UTC), width=401, height=100)
    [undated] = catalogue("c")
    assert ids(taken_from=date(2020, 5, 1), taken_to=date(2020, 5, 2)) == [early, late]
    assert ids(taken_from=date.min, taken_to=date.max) == [early, late]
    assert (ids(taken_to=date(2020, 5, 1)), ids(taken_from=date(2020, 5, 2))) == ([early], [late])
    assert (ids(min_side=400), ids(max_side=400), ids(max_side=0)) == ([early, late], [early, undated], [])
    assert ids(newest=late) == [early, late]


def test_tags_are_one_whatever_their_case_and_leave_with_their_last_image():
    one, two, bare = catalogue("1", "2", "3")
    tags.add([one, two, 10**6], " Caf\xe9   Noir ")
    tags.add([two], "CAFE\u0301 NOIR")
    tags.add([two], "art")
    assert tags.of([one, two, bare]) == {one: ["Caf\xe9 Noir"], two: ["art", "Caf\xe9 Noir"], bare: []}
    assert ids(tags=["caf\xe9 noir", "Art"]) == [two]

    tags.remove([two], "ART")
    assert ids(keywords="art") == []
    assert tags.names() == [tag.name for tag in Tag.objects.all()] == ["Caf\xe9 Noir"]


def test_a_hidden_image_is_not_counted_and_returns_with_its_tags():
    [image] = catalogue("trip/a.jpg")
    tags.add([image], "best")
    files = list(File.objects.values_list("pk", flat=True))
    set_missing(files, True)
    assert ids(tags=["best"]) == tags.names() == tags.counts() == folders.subfolders("") == []
    set_missing(files, False)
    assert ids(tags=["best"], keywords="best a", folder="trip") == [image]


@pytest.mark.parametrize(
    ("name", "cause"),
    [(" ", "needs a name"), ("\u200b", "needs a name"), ("x" * 61, "60"), ("a\0", "control")],
)
def test_a_bad_tag_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        tags.add(catalogue("a"), name)
    assert not Tag.objects.exists()
