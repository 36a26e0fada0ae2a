class IndexDamaged(Exception):
    """A file of the index is missing, truncated, altered or of another format. Build the index again."""
