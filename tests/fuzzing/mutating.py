"""Seeded changes to valid input: to its bytes, and to the values of its JSON."""

import copy

WORDS = [0, 1, 2, 255, 256, 65535, 65536, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1]
NUMBERS = [
    *WORDS,
    3,
    5,
    17,
    -1,
    -(2**63),
    10**30,
    10**400,
    0.5,
    0.999999,
    -0.01,
    1.01,
    1e-6,
    1e6,
    1e-320,
    1e308,
]
NUMBERS += [float("nan"), float("inf"), -0.0]
TEXTS = [
    "",
    " ",
    "\0",
    "\ud800",
    "é",
    "1",
    "²",
    "-",
    "/",
    "..",
    "%",
    '"',
    "*",
    "a" * 5000,
    "0001-01-01",
    "9999-12-31",
]
OTHERS = [None, True, False, [], {}, [[]], [None], {"": 0}]


def mutate_bytes(data, rng, hot=None):
    """`hot` is a range of offsets that gets half of the changes."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4, 16])):
        if not data:
            break
        at = rng.choice(hot) % len(data) if hot and rng.random() < 0.5 else rng.randrange(len(data))
        size = rng.choice([1, 2, 4, 8])
        match rng.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = rng.randbytes(size)
            case 3 | 4 | 5:
                data[at] ^= 1 << rng.randrange(8)
            case 6:
                data[at] = (data[at] + rng.choice([-1, 1])) % 256
            case 7:
                data[at : at + 64] = rng.randbytes(len(data[at : at + 64]))
            case _:
                at -= at % size
                word = (rng.choice(WORDS) % 256**size).to_bytes(size, rng.choice(["little", "big"]))
                data[at : at + size] = word[: len(data) - at]
    return bytes(data)


def places(value):
    """Every (container, key) at any depth."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate_json(value, rng):
    value = copy.deepcopy(value)
    for _ in range(rng.choice([1, 1, 2, 3])):
        if not (choices := list(places(value))):
            break
        holder, key = rng.choice(choices)
        old = holder[key]
        match rng.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(rng.choice(NUMBERS + TEXTS + OTHERS))
            case 2:
                donor, its_key = rng.choice(choices)
                holder[key] = copy.deepcopy(donor[its_key])
            case _ if isinstance(old, list) and len(choices) < 500:
                holder[key] = [copy.deepcopy(item) for item in old * rng.choice([0, 2, 3, 9, 33, 300])]
            case _ if isinstance(old, str):
                changed = mutate_bytes(old.encode(errors="replace"), rng).decode(errors="replace")
                holder[key] = rng.choice([changed, rng.choice(TEXTS)])
            case _:
                holder[key] = rng.choice(NUMBERS)
    return value
