import subprocess
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search.engine import nearest_images
from search.index import DynRegFile, IndexDamaged, snapshot, writing
from search.index.segment import layout
from tests.search.matching.oracles import tree_spans

ONE = np.ones((2, 4), np.float32)


@pytest.fixture
def index(tmp_path):
    index = DynRegFile.create(tmp_path / "index", 4)
    index.add_many([1, 2, 3], [ONE, 2 * ONE, 3 * ONE], log_position=7)
    return index


def segments(index):
    return sorted(index.folder.glob("*.segment"))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


ids = st.lists(st.integers(-2, 25), unique=True, max_size=12)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ids, ids, st.booleans()), max_size=12), st.sampled_from(["float32", "float16"]))
def test_it_behaves_like_a_dict(steps, dtype):
    rng, model = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "SEGMENT_ROWS", 30)
        writer, reader = DynRegFile.create(folder, 5, dtype=dtype, overflow=2), DynRegFile.open(folder)
        for position, (added, deleted, reorganize) in enumerate(steps):
            spans = [tree_spans(rng, rng.integers(1, 5)) for _ in added]
            vectors = [rng.normal(size=(len(its), 5)).astype(dtype) for its in spans]
            geometry = [rng.random((len(its), 7), np.float32) for its in spans]
            writer.add_many(
                iter(added),
                iter(vectors),
                spans=spans,
                geometry=geometry,
                delete=deleted,
                log_position=position,
            )
            model = {oid: entry for oid, entry in model.items() if oid not in deleted}
            model |= {entry[0]: entry for entry in zip(added, vectors, spans, geometry, strict=True)}
            if reorganize:
                writer.reorganize()
                assert sum(map(len, reader.snapshot().segments.values())) == len(model)

            assert (len(reader), reader.log_position) == (len(model), position)
            assert [oid for oid in range(-2, 26) if oid in reader] == sorted(model)
            np.testing.assert_equal({entry.oid: tuple(entry) for entry in reader}, model)
            np.testing.assert_equal({oid: tuple(reader.get(oid)) for oid in model}, model)
            assert [path.name for path in segments(writer)] == sorted(reader.snapshot().segments)
        reader.verify()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vectors": [ONE, ONE * np.nan]}, "image 9: .*NaN"),
        ({"vectors": [ONE, ONE * np.inf]}, "infinity"),
        ({"vectors": [ONE, ONE * 1e30]}, "within"),
        ({"vectors": [ONE, ONE[:, :3]]}, r"shape \(regions, 4\)"),
        ({"vectors": [ONE, ONE[0]]}, "shape"),
        ({"vectors": [ONE, ONE[:0]]}, "1 to 65535 regions"),
        ({"vectors": [ONE]}, "one array for each"),
        ({"vectors": [ONE] * 3}, "one array for each"),
        ({"oids": [9, 9]}, "twice"),
        ({"oids": [1.5, 9]}, "integers"),
        ({"oids": [2**63, 2**63 + 1]}, "64"),
        ({"spans": [[(0, 1)]] * 2}, "shape"),
        ({"spans": [[(0, 1), (1, 1)]] * 2}, "first < stop"),
        ({"spans": [[(0, 2), (0, 1)]] * 2}, "begin with the leaves"),
        ({"spans": [[(1, 2), (1, 2)]] * 2}, "begin with the leaves"),
        ({"spans": [[(0, 1), (5, 6)]] * 2}, "begin with the leaves"),
        ({"geometry": [np.zeros((2, 4))] * 2}, "shape"),
        ({"geometry": [np.full((2, 7), np.nan)] * 2}, "NaN"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(index, change, cause):
    before = {path: path.read_bytes() for path in index.folder.iterdir()}

    with pytest.raises(ValueError, match=cause):
        index.add_many(**{"oids": [1, 9], "vectors": [ONE, ONE], "delete": [2], "log_position": 8} | change)

    assert {path: path.read_bytes() for path in index.folder.iterdir()} == before


def test_values_that_float16_cannot_hold_are_refused(tmp_path):
    with pytest.raises(ValueError, match="65504"):
        DynRegFile.create(tmp_path, 4, dtype="float16").add_many([1], [ONE * 70000])


@pytest.mark.parametrize("options", [{"dim": 0}, {"dim": 10**6}, {"dtype": "int8"}, {"overflow": 1}])
def test_bad_settings_are_refused(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DynRegFile.create(tmp_path, **{"dim": 4} | options)


def test_create_keeps_an_existing_index(index):
    with pytest.raises(FileExistsError):
        DynRegFile.create(index.folder, 4)
    assert len(index) == 3


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut in the header": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "one byte short": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "one byte long": lambda path: path.write_bytes(path.read_bytes() + b"\0"),
    "foreign": lambda path: path.write_bytes(b"GIF89a" * 500),
    "newer": lambda path: overwrite(path, 8, b"\x63"),
    "other header": lambda path: overwrite(path, 16, b"\xff" * 24),
    "other end": lambda path: overwrite(path, path.stat().st_size - 16, b"\x7f" * 8),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["manifest", "*.segment"])
def test_damage_is_noticed_on_opening(index, pattern, damage):
    [path] = index.folder.glob(pattern)
    DAMAGE[damage](path)

    with pytest.raises(IndexDamaged, match=path.name):
        DynRegFile.open(index.folder)


def test_a_missing_folder_is_damage(tmp_path):
    with pytest.raises(IndexDamaged, match="missing"):
        DynRegFile.open(tmp_path / "nowhere")


@pytest.mark.parametrize("section", ["vectors", "coarse", "scalars", "spans", "geometry"])
def test_changed_bytes_crash_no_search_and_fail_verification(index, section):
    where = layout(4, "float32", images=3, rows=6)[section]
    overwrite(segments(index)[0], where.offset, b"\xff" * (where.end - where.offset))
    index.add_many([4], [ONE])

    for method in ("scan", "ssa", "noa"):
        assert 4 in [hit.oid for hit in nearest_images(index, ONE, method=method)]
    with pytest.raises(IndexDamaged, match="checksum"):
        index.verify()
    with pytest.raises(IndexDamaged, match="checksum"):
        index.reorganize()


def test_a_segment_may_vanish_between_reading_the_manifest_and_mapping_it(index, monkeypatch):
    index.add_many([4], [ONE])
    read_manifest = snapshot.read_manifest

    def read_and_be_overtaken(path):
        monkeypatch.undo()
        stale = read_manifest(path)
        index.reorganize()
        return stale

    monkeypatch.setattr(snapshot, "read_manifest", read_and_be_overtaken)

    assert [entry.oid for entry in DynRegFile.open(index.folder)] == [1, 2, 3, 4]


def test_many_small_writes_rewrite_little_and_leave_a_large_segment_alone(tmp_path):
    index = DynRegFile.create(tmp_path, 4, overflow=4)
    index.add_many(range(-2000, 0), [ONE] * 2000)
    [large] = segments(index)
    written = {}

    for oid in range(256):
        index.add_many([oid], [ONE], delete=[-oid - 1])
        written |= {name: len(segment) for name, segment in index.snapshot().segments.items()}
        assert len(segments(index)) <= 1 + 3 * 4

    assert large.exists()
    assert sum(written.values()) - 2000 <= 256 * 5


def test_a_photo_takes_under_50_kb(tmp_path):
    index = DynRegFile.create(tmp_path, 400, dtype="float16")
    index.add_many(range(50), np.ones((50, 31, 400)))

    assert sum(path.stat().st_size for path in tmp_path.iterdir()) / 50 < 50_000


def test_vectors_are_streamed(index, tmp_path):
    large = DynRegFile.create(tmp_path / "large", 512)
    tracemalloc.start()
    try:
        large.add_many(range(300), (np.full((128, 512), oid, np.float32) for oid in range(300)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 300 * 128 * 512 * 4 / 3
    assert nearest_images(large, np.full((1, 512), 299), k=1)[0].oid == 299


def test_writers_take_turns(index):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda oid: index.add_many([oid], [ONE]), range(4, 30)))

    assert sorted(entry.oid for entry in index) == list(range(1, 30))


WRITER = """
import itertools, sys
from search.index import DynRegFile
index = DynRegFile.open(sys.argv[1])
for step in itertools.count(1):
    index.add_many([0, step], [[[step]]] * 2, log_position=step)
"""


def test_readers_see_whole_commits_of_another_process_even_when_it_is_killed(tmp_path, request):
    index = DynRegFile.create(tmp_path, 1, overflow=2)
    index.add_many([0], [[[0]]])
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], cwd=request.config.rootpath) as writer:
        try:
            while index.log_position < 60:
                assert writer.poll() is None
                found = {hit.oid: hit.distance for hit in nearest_images(index, [[0]], k=10_000)}
                assert found == {step: step for step in range(len(found))} | {0: len(found) - 1}
        finally:
            writer.kill()

    reopened = DynRegFile.open(tmp_path)
    assert len(reopened) - 1 == reopened.log_position == reopened.get(0).vectors[0, 0]
    reopened.reorganize()
    reopened.verify()
    assert len(segments(reopened)) == 1
