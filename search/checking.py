from search.builds import Index
from search.index import IndexDamaged


def verify(index: Index) -> int:
    """Check an index against its checksums and the MetaDB, and count its images. Raises IndexDamaged."""
    build = index.current_build()
    if build is None:
        if index.statistics.exists():
            raise IndexDamaged("its files are missing")
        return 0
    build.index.verify()
    held = set(build.index.snapshot().oids.tolist())
    stored = set(index.space.vectors.filter(image__file__isnull=False).values_list("image", flat=True))
    # Read last, so that it covers whatever changed during the reads above.
    pending = index.space.changes.filter(number__gt=build.index.log_position).values_list(
        "image_id", flat=True
    )
    if wrong := (held ^ stored) - set(pending):
        raise IndexDamaged(f"it disagrees with the MetaDB about {len(wrong):,} images")
    return len(held)
