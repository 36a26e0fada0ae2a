"""Each kind of search, as a Query with a new photo and new parts every time."""

import itertools
from collections.abc import Callable
from typing import Any

from benchmarks.timings.person import Json, Person

Maker = Callable[[Person], Json]


def _query(person: Person, parts: list[Json], reference: Json | None = None, **rest: Any) -> Json:
    return {"references": [{"image": person.image(), "parts": parts} | (reference or {})], **rest}


def _boxes(person: Person, count: int) -> list[Json]:
    return [{"box": person.box()} for _ in range(count)]


def click(person: Person, **rest: Any) -> Json:
    return _query(person, [{"regions": [person.random.randrange(8)]}], **rest)


def box(person: Person, **rest: Any) -> Json:
    return _query(person, _boxes(person, 1), **rest)


def mask(person: Person, **rest: Any) -> Json:
    return _query(person, [{"mask": person.mask()}], **rest)


def whole(person: Person, **rest: Any) -> Json:
    return _query(person, [], **rest)


def _polygon(person: Person) -> Json:
    x0, y0, x1, y1 = person.box()
    return _query(person, [{"polygon": [[x0, y0], [x1, y0], [(x0 + x1) / 2, y1]]}])


def _related(person: Person, count: int, relations: list[tuple[int, int, str]]) -> Json:
    asked = [{"parts": [first, second], "is": kind} for first, second, kind in relations]
    return _query(person, _boxes(person, count), {"relations": asked})


def _roles(person: Person) -> Json:
    roles = ["all", "any", "any", "not"]
    return _query(person, [{"box": person.box(), "role": role} for role in roles])


SEARCHES: dict[str, Maker] = {
    "A click": click,
    "A box": box,
    "A polygon": _polygon,
    "A mask": mask,
    "The whole photo": whole,
    "3 parts": lambda person: _query(person, _boxes(person, 3)),
    "16 parts": lambda person: _query(person, _boxes(person, 16)),
    "Parts of 3 photos": lambda person: {"references": [box(person)["references"][0] for _ in range(3)]},
    "`any` and `not` parts": _roles,
    "3 parts, 2 relations": lambda person: _related(person, 3, [(0, 1, "left_of"), (1, 2, "above")]),
    "8 parts, their layout kept": lambda person: _query(person, _boxes(person, 8), {"keep_layout": True}),
    "8 parts, all `near` each other": lambda person: _related(
        person, 8, [(*pair, "near") for pair in itertools.combinations(range(8), 2)]
    ),
    "Relations that hardly an image meets": lambda person: _related(
        person, 4, [(0, 1, "inside"), (1, 2, "inside"), (2, 3, "inside"), (3, 0, "near"), (0, 3, "above")]
    ),
    "A size that no image meets": lambda person: _query(person, [{"box": person.box(), "size": [0, 1e-6]}]),
    "Filters that all pass": lambda person: box(person, filters={"keywords": "jpg", "min_side": 10}),
    "Collapsed": lambda person: box(person, collapse=True),
    "Feedback, 20 marks": lambda person: box(
        person, feedback=dict(zip(("right", "wrong"), _halves(person.images(20)), strict=True))
    ),
}
UNMET = (
    "Relations that hardly an image meets",
    "A size that no image meets",
    "8 parts, all `near` each other",
)


def _halves(items: list[int]) -> tuple[list[int], list[int]]:
    return items[::2], items[1::2]
