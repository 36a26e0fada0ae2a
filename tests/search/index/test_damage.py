import shutil
from dataclasses import replace

import numpy as np
import pytest

from search.engine import nearest_images, nearest_rows
from search.index import DynRegFile, IndexDamaged
from search.index.manifest import write_manifest
from search.index.segment import layout

ONE = np.ones((2, 4), np.float32)


def build(folder, value=1):
    index = DynRegFile.create(folder, 4)
    index.add_many([1, 2, 3], [value * ONE, 2 * ONE, 3 * ONE], log_position=7)
    return index


@pytest.fixture
def index(tmp_path):
    return build(tmp_path / "index")


@pytest.fixture(params=["manifest", "*.segment"])
def path(index, request):
    [path] = index.folder.glob(request.param)
    return path


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "one byte long": lambda path: path.write_bytes(path.read_bytes() + b"\0"),
    "foreign": lambda path: path.write_bytes(b"GIF89a" * 500),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "newer": lambda path: overwrite(path, 8, b"\x63"),
    "other header": lambda path: overwrite(path, 16, b"\xff" * 24),
    "other end": lambda path: overwrite(path, path.stat().st_size - 16, b"\x7f" * 8),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_noticed_on_opening(path, damage):
    DAMAGE[damage](path)

    with pytest.raises(IndexDamaged, match=path.name):
        DynRegFile.open(path.parent)


def test_every_truncation_is_noticed_on_opening(path):
    with path.open("r+b") as file:
        for size in reversed(range(path.stat().st_size)):
            file.truncate(size)
            with pytest.raises(IndexDamaged, match=path.name):
                DynRegFile.open(path.parent)


def test_a_file_of_a_twin_index_is_noticed_on_opening(path, tmp_path):
    [twin] = build(tmp_path / "twin", value=5).folder.glob("*.segment" if path.suffix else "manifest")
    shutil.copyfile(twin, path)

    with pytest.raises(IndexDamaged, match=r"another index|missing"):
        DynRegFile.open(path.parent)


def test_a_missing_folder_is_damage(tmp_path):
    with pytest.raises(IndexDamaged, match="missing"):
        DynRegFile.open(tmp_path / "nowhere")


@pytest.mark.parametrize("flipped", [0x01, 0x80, 0xFF])
def test_verify_notices_a_change_of_any_byte(index, path, flipped):
    for offset, byte in enumerate(path.read_bytes()):
        overwrite(path, offset, bytes([byte ^ flipped]))
        with pytest.raises(IndexDamaged, match=path.name):
            index.verify()
        overwrite(path, offset, bytes([byte]))

    index.verify()


@pytest.mark.parametrize("section", ["vectors", "coarse", "scalars", "spans", "geometry"])
def test_changed_bytes_crash_no_search_and_are_not_copied_by_reorganizing(index, section):
    [path] = index.folder.glob("*.segment")
    where = layout(4, "float32", images=3, rows=6)[section]
    overwrite(path, where.offset, b"\xff" * (where.end - where.offset))
    index.add_many([4], [ONE])

    for method in ("scan", "ssa", "noa"):
        assert 4 in [hit.oid for hit in nearest_images(index, ONE, method=method)]
    with pytest.raises(IndexDamaged, match="checksum"):
        index.reorganize()


@pytest.mark.parametrize("section", ["vectors", "fine", "scalars", "extents", "centre"])
def test_changed_bytes_crash_no_search_for_rows(tmp_path, section):
    index = DynRegFile.create(tmp_path, 4)
    index.add_many([1, 2], np.random.default_rng(0).random((2, 300, 4)))
    [path] = index.folder.glob("*.segment")
    where = layout(4, "float32", images=2, rows=600)[section]
    overwrite(path, where.offset, b"\xff" * (where.end - where.offset))

    assert set(nearest_rows(index, np.ones(4), 20).oids.tolist()) <= {1, 2}
    with pytest.raises(IndexDamaged, match="checksum"):
        index.verify()


@pytest.mark.parametrize(
    "change",
    [
        {"dim": 0},
        {"dim": 4.0},
        {"dtype": "int32"},
        {"overflow": 1},
        {"max_regions": 1},
        {"log_position": None},
    ],
)
def test_a_wrong_field_under_a_good_checksum_is_noticed_on_opening(index, change):
    write_manifest(index.folder / "manifest", replace(index.snapshot().manifest, **change))

    with pytest.raises(IndexDamaged):
        DynRegFile.open(index.folder)
