"""Queries as JSON and as addresses. Those that are valid are run on a small collection."""

import base64
import json
import math
from urllib.parse import urlencode

import django
from django.core.management import call_command
from django.http import QueryDict
from PIL import Image

from tests.fuzzing.mutating import NUMBERS, TEXTS, mutate_bytes, mutate_json
from tests.segmentation.files import marker, saved

PRESETS = ["objects", "thesis", "static", "whole", "windsurf", "simplicity", "netra", "jigsaw"]
MASK = base64.urlsafe_b64encode(saved(marker().getchannel("R"), "PNG")).decode()
PARTS = [
    {"box": [0.1, 0.2, 0.6, 0.9]},
    {"box": [0.5, 0.5, 0.500001, 0.500001]},
    {"regions": [0]},
    {"regions": [0, 1], "segmenter": "static"},
    {"polygon": [[0.1, 0.1], [0.9, 0.2], [0.5, 0.8]]},
    {"mask": MASK},
]
OF_A_PART = {
    "weight": [2, 1e-6, 1e6],
    "role": ["any", "not"],
    "size": [[0.1, 0.9], [0, 0]],
    "inner": [[0.4, 0.4, 0.5, 0.5]],
    "outer": [[0, 0, 0.9, 0.9]],
}
FEATURES = [
    [{"name": "lab_moments", "segmenter": "jseg", "gauss": True, "weight": 3}],
    [{"name": "lab_moments", "segmenter": "jseg", "dim_weights": [1, 0, 1e6, 0, 1, 1, 0, 0, 1]}],
    [
        {"name": "objects", "segmenter": "tree"},
        {"name": "lab_moments", "segmenter": "static", "metric": "l1"},
    ],
]
OF_A_REFERENCE = {
    "weight": [2, 1e-6],
    "features": FEATURES,
    "keep_layout": [True],
    "relations": [[{"parts": [0, 1], "is": kind}] for kind in ("left_of", "inside", "near")],
}
OF_A_QUERY = {
    "features": FEATURES,
    "combine_features": ["and", "or", "average"],
    "matcher": ["hungarian", "irm", "irm_area", "best", "lower_bound", "upper_bound"],
    "grouping": ["reference", "pseudo_image", "part"],
    "combine": ["and", "or", "average", "weighted_average"],
    "correspondence": ["exponential", "reciprocal", "linear"],
    "k": [1, 10_000],
    "min_score": [0.5, 1],
    "range": [[0, 2], [1, 2**63 - 1], [9, 9]],
    "only": [[], [1, 2, 99]],
    "exclude": [[1], [1, 2, 3, 4]],
    "filters": [
        {"keywords": "a -b", "tags": ["x"]},
        {"folder": "trip", "newest": 3},
        {"taken_from": "2020-01-01", "taken_to": "2021-01-01"},
        {"min_side": 10, "max_side": 500},
    ],
    "feedback": [{"right": [2], "wrong": [3]}, {"wrong": [1, 99]}, {"right": [1, 2, 4]}],
    "collapse": [True],
    "method": ["scan", "ssa", "noa"],
    "hints": [{"UseElevator": True, "UseBothBounds": False, "UsePenalty": False}],
    "candidates": [1],
    "radius": [0, 0.25],
}
SHORT = {
    "regions": ["0", "0,1", "1,1"],
    "box": ["0.1,0.2,0.6,0.9"],
    "polygon": ["0.1,0.1,0.9,0.2,0.5,0.8"],
    "mask": [MASK],
    "segmenter": ["static", "felzenszwalb"],
    "preset": [*PRESETS, "jseg:lab_moments", "jigsaw:block=8"],
    "visitor": ["0" * 32],
}


def some(choices, rng, chance):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}


def a_query(rng):
    references = [
        {"image": rng.randint(1, 4), **some(OF_A_REFERENCE, rng, 0.08)}
        | {"parts": [rng.choice(PARTS) | some(OF_A_PART, rng, 0.06) for _ in range(rng.randrange(4))]}
        for _ in range(rng.choice([1, 1, 1, 2, 3]))
    ]
    query = {"references": references, "preset": rng.choice(PRESETS), **some(OF_A_QUERY, rng, 0.08)}
    return mutate_json(query, rng) if rng.random() < 0.6 else query


def an_address(rng):
    if rng.random() < 0.7:
        text = json.dumps(a_query(rng)).encode()
        nested = b'{"references":' + b"[" * 10**5
        return urlencode({"q": rng.choices([text, mutate_bytes(text, rng), nested], [40, 4, 1])[0]})
    pairs = [
        ("image", str(rng.randint(1, 4))),
        *some(SHORT, rng, 0.3).items(),
        *some(SHORT, rng, 0.05).items(),
    ]
    place = rng.randrange(len(pairs))
    items = pairs[place][1].split(",")
    if rng.random() < 0.5:
        items[rng.randrange(len(items))] = str(rng.choice(NUMBERS + TEXTS))
    pairs[place] = (pairs[place][0], ",".join(items))
    address = urlencode(pairs, errors="replace")
    return mutate_bytes(address.encode(), rng) if rng.random() < 0.2 else address


def prepare(folder):
    django.setup()
    from catalog import samples
    from search import address
    from search.answers import answer
    from search.query import QueryError
    from tests.indexing import import_now

    call_command("migrate", verbosity=0)
    for name in ("chelsea.png", "coffee.png"):
        Image.open(samples.FOLDER / name).resize((96, 64)).save(folder / name)
    marker().save(folder / "marker.png")
    Image.new("RGB", (1, 1)).save(folder / "speck.png")
    assert import_now(folder, PRESETS)["indexed"] == 4

    def case(rng):
        text = an_address(rng)
        try:
            query = address.parse(QueryDict(text))
            assert address.parse(QueryDict(urlencode({"q": address.dump(query)}))) == query
            results = answer(query).results
        except QueryError as error:
            assert str(error).encode()  # noqa: PT017
            return "refused"
        assert len(results) <= query.k
        assert all(math.isfinite(hit.distance) and 0 <= hit.score <= 1 for hit in results), text
        return "accepted"

    return case
