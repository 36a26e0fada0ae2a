import numpy as np
import pytest

from search.engine import nearest_images
from search.index import DynRegFile, IndexDamaged, VAFile, writing


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("given_as", [np.asarray, iter, np.ndarray.tolist])
def test_it_finds_the_nearest_vectors(tmp_path, monkeypatch, dtype, given_as):
    monkeypatch.setattr(writing, "SEGMENT_ROWS", 7000)
    rng = np.random.default_rng(0)
    vectors, query = rng.normal(size=(10_000, 9)).astype(dtype), rng.normal(size=9)
    VAFile.create(tmp_path, 9, dtype=dtype).add_many(
        range(10_000), given_as(vectors), delete=[3], log_position=5
    )

    index = VAFile.open(tmp_path)

    assert (len(index), index.log_position, len(index.snapshot().segments)) == (10_000, 5, 2)
    expected = np.argsort(np.linalg.norm(vectors - query, axis=1))[:20].tolist()
    for method in ("scan", "ssa", "noa"):
        assert [hit.oid for hit in nearest_images(index, [query], method=method)] == expected


def test_one_image_at_a_time(tmp_path):
    index = VAFile.create(tmp_path, 2)
    index.add(7, [1, 2])
    index.update(7, [3, 4])

    assert index.get(7).vectors.tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("vectors", "cause"),
    [
        (np.ones((2, 1, 3)), r"shape \(3,\)"),
        (np.ones((2, 4)), r"shape \(3,\)"),
        (np.ones(3), r"shape \(3,\)"),
        (np.ones((3, 3)), "one array for each"),
        ([[1, 2, 3], [1, np.nan, 3]], "image 2: .*NaN"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, vectors, cause):
    index = VAFile.create(tmp_path, 3)

    with pytest.raises(ValueError, match=cause):
        index.add_many([1, 2], vectors)

    assert len(index) == 0


def test_a_dynregfile_is_foreign_to_it(tmp_path):
    DynRegFile.create(tmp_path, 3)

    with pytest.raises(IndexDamaged, match="VAFile"):
        VAFile.open(tmp_path)


def test_it_keeps_to_one_vector_however_it_is_opened(tmp_path):
    VAFile.create(tmp_path, 3)

    with pytest.raises(ValueError, match="regions, not 2"):
        DynRegFile.open(tmp_path).add(1, np.ones((2, 3)))
