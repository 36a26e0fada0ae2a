"""Changed manifests and segments. Most get a new checksum, as a faulty writer would give them."""

import json
import shutil
import struct
import zlib

import numpy as np

from search.engine import METHODS, Limits, Plan, Reference, Relation, Term, nearest_rows, run
from search.index import DynRegFile, IndexDamaged, VAFile
from search.index.manifest import HEADER as MANIFEST_HEADER
from search.index.segment import HEADER, layout
from tests.fuzzing.mutating import mutate_bytes, mutate_json

DIM = 5
TREE = [[0, 1], [1, 2], [2, 3], [0, 2], [0, 3]]


def prepare(folder):
    values = np.random.default_rng(0)
    trees = DynRegFile.create(folder / "trees", DIM, dtype="float16")
    for oids in (range(9), range(7, 12)):
        trees.add_many(oids, values.random((len(oids), 5, DIM)), spans=[TREE] * len(oids))
    windows = DynRegFile.create(folder / "windows", DIM)
    windows.add_many([1, 2], values.random((2, 150, DIM)))
    static = VAFile.create(folder / "static", DIM)
    static.add_many(range(20), values.random((20, DIM)))

    def case(rng):
        whole, copy = rng.choice([trees, trees, windows, static]), folder / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(whole.folder, copy)
        if rng.random() < 0.3:
            change_manifest(copy / "manifest", rng)
        else:
            change_segment(copy / rng.choice(list(whole.snapshot().segments)), whole, rng)
        try:
            use(type(whole).open(copy), whole, rng)
        except IndexDamaged:
            return "refused"
        return "accepted"

    return case


def change_manifest(path, rng):
    data = path.read_bytes()
    header, body = data[: MANIFEST_HEADER.size], data[MANIFEST_HEADER.size :]
    if rng.random() < 0.2:
        path.write_bytes(mutate_bytes(data, rng))
        return
    changed = json.dumps(mutate_json(json.loads(body), rng)).encode()
    path.write_bytes(
        sealed(header + rng.choices([changed, mutate_bytes(body, rng), b"[" * 10**5], [20, 5, 1])[0])
    )


def change_segment(path, whole, rng):
    segment = whole.snapshot().segments[path.name]
    sections = layout(DIM, segment.vectors.dtype.name, len(segment), len(segment.vectors))
    hot = rng.choice([range(HEADER.size), *(range(s.offset, s.end) for s in sections.values())])
    data = mutate_bytes(path.read_bytes(), rng, hot)
    path.write_bytes(sealed(data) if rng.random() < 0.5 else data)


def sealed(data):
    return data[:12] + struct.pack("<I", zlib.crc32(data[16:])) + data[16:]


def use(index, whole, rng):
    """Read, search alone and beside a sound index, write, and search again."""
    if index.dim != DIM:
        return
    for entry in index:
        assert index.get(entry.oid) is not None
    for _ in range(2):
        parts = 1 if isinstance(index, VAFile) else rng.randint(1, 4)
        vectors = np.full((parts, DIM), rng.random())
        terms = [Term(each, vectors, 1.0, rng.choice(["l1", "l2"])) for each in (index, whole)]
        conditions = rng.choice(
            [{}, {"limits": [Limits((0.5, 1))] * parts}, {"relations": [Relation(0, 1, "near")]}]
        )
        reference = Reference(tuple(terms[: rng.randint(1, 2)]), **(conditions if parts > 1 else {}))
        matcher = "hungarian" if conditions else rng.choice(["hungarian", "irm", "irm_area", "best"])
        for hit in run(Plan((reference,), k=3, method=rng.choice(METHODS), matcher=matcher)):
            assert hit.oid in index
            assert all(match.part < parts for match in hit.matches)
        nearest_rows(index, vectors[0], 3)
        index.delete([1])
        if rng.random() < 0.3:
            index.reorganize()
