from collections.abc import Iterator

from search.builds import Index
from search.catch_up import rebuild
from search.index import IndexDamaged


def check(index: Index, repair: bool) -> Iterator[tuple[bool, str]]:
    """Lines about the index, each with whether it leaves the index sound."""
    with index.writing():
        try:
            yield True, f"{index}: sound, {verify(index):,} images"
        except IndexDamaged as damage:
            statistics = index.statistics.last() if repair else None
            yield statistics is not None, f"{index}: damaged: {damage}"
            if statistics:
                rebuild(index, statistics)
                yield True, f"{index}: rebuilt, {verify(index):,} images"


def verify(index: Index) -> int:
    """Check an index against its checksums and the MetaDB, and count its images. Raises IndexDamaged."""
    build = index.current_build()
    if build is None:
        if index.statistics.exists():
            raise IndexDamaged("its files are missing")
        return 0
    build.index.verify()
    held = set(build.index.snapshot().oids.tolist())
    stored = set(index.vectors.values_list("image", flat=True))
    # Read last, so that it covers whatever changed during the reads above.
    pending = index.changes.filter(number__gt=build.index.log_position).values_list("image_id", flat=True)
    if wrong := (held ^ stored) - set(pending):
        raise IndexDamaged(f"it disagrees with the MetaDB about {len(wrong):,} images")
    return len(held)
