import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search.engine import nearest_images
from search.index import DynRegFile, batch, snapshot, writing
from tests.search.matching.oracles import tree_spans

ONE = np.ones((2, 4), np.float32)


@pytest.fixture
def index(tmp_path):
    index = DynRegFile.create(tmp_path / "index", 4)
    index.add_many([1, 2, 3], [ONE, 2 * ONE, 3 * ONE], log_position=7)
    return index


def segments(index):
    return sorted(index.folder.glob("*.segment"))


ids = st.lists(st.integers(-2, 25), unique=True, max_size=12)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ids, ids, st.booleans()), max_size=12), st.sampled_from(["float32", "float16"]))
def test_it_behaves_like_a_dict(steps, dtype):
    rng, model = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "SEGMENT_ROWS", 30)
        patch.setattr(batch, "_BATCH_ROWS", 11)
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
            assert [entry.oid for entry in reader] == sorted(model)
            assert [reader.oid_at(n) for n in range(len(model))] == sorted(model)
            assert [reader.position(oid) for oid in sorted(model)] == list(range(len(model)))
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
        ({"vectors": [-ONE.astype(float) * 1e300, ONE]}, "image 1: .*within"),
        ({"vectors": [ONE, ONE.astype(str)]}, "image 9: .*real numbers"),
        ({"vectors": [ONE, ONE * 1j]}, "real numbers"),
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


def test_add_and_update_tell_a_new_image_from_a_known_one(index):
    index.add(0, ONE, spans=[(1, 2), (0, 1)], geometry=np.zeros((2, 7)))
    index.update(2, np.full((5, 4), 9))
    with pytest.raises(ValueError, match="already has image 1"):
        index.add(1, 7 * ONE)
    with pytest.raises(KeyError, match="no image 8"):
        index.update(8, ONE)

    assert {entry.oid: entry.vectors.sum() for entry in index} == {0: 8, 1: 8, 2: 180, 3: 24}
    assert (index.get(0).spans.tolist(), index.get(0).geometry.any()) == ([[1, 2], [0, 1]], False)


def test_what_the_index_lacks_has_no_position(index):
    index.delete([2])

    for oid in (0, 2, 4):
        with pytest.raises(KeyError, match=f"no image {oid}"):
            index.position(oid)
    for position in (-1, 2):
        with pytest.raises(IndexError, match="has 2 images"):
            index.oid_at(position)


def test_an_iterator_outlives_reorganizing(index):
    entries = iter(index)
    index.delete([1, 3])
    index.reorganize()

    assert [(entry.oid, entry.vectors.max()) for entry in entries] == [(1, 1), (2, 2), (3, 3)]


def test_a_generator_may_fill_one_array_again_and_again(index):
    def refilled(array):
        for oid in range(5):
            array[:] = oid
            yield array

    index.add_many(range(5), refilled(np.empty((4, 2), np.float32).T))

    assert [entry.vectors.mean() for entry in index] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("overflow", [2, 3, 10])
def test_a_full_overflow_reorganizes_itself(tmp_path, overflow):
    DynRegFile.create(tmp_path, 4, overflow=overflow)
    index, counts = DynRegFile.open(tmp_path), []

    for oid in range(overflow):
        index.add(oid, ONE)
        counts.append(len(segments(index)))

    assert counts == [*range(1, overflow), 1]
    assert len(index) == overflow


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
