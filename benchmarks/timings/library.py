"""Times the engine as a library, without Django, on the index folder given. Prints JSON lines."""

import json
import sys
import tempfile
import time
from collections.abc import Callable

REPEATS = 4


def _report(name: str, do: Callable[[], object], times: int = REPEATS) -> None:
    waits = []
    for _ in range(times):
        started, cpu = time.perf_counter(), time.process_time()
        do()
        waits.append([1000 * (time.perf_counter() - started), 1000 * (time.process_time() - cpu)])
    print(json.dumps([name, waits]))


def main(folder: str) -> None:
    _report("`import search.engine`", lambda: __import__("search.engine"), 1)
    import numpy as np

    from search.engine import nearest_images
    from search.index import DynRegFile

    _report("`DynRegFile.open`", lambda: DynRegFile.open(folder))
    index, random = DynRegFile.open(folder), np.random.default_rng()

    def parts(count: int) -> np.ndarray:
        entry = index.get(index.oid_at(int(random.integers(len(index)))))
        assert entry
        return entry.vectors[:count] * random.uniform(0.5, 1.5, (count, index.dim))

    _report("`nearest_images`, 1 part", lambda: nearest_images(index, parts(1)))
    _report("`nearest_images`, 3 parts", lambda: nearest_images(index, parts(3)))
    with tempfile.TemporaryDirectory() as scratch:
        new = DynRegFile.create(scratch, index.dim)
        _report("`add`, to a new index", lambda: new.add(len(new), parts(16)))


if __name__ == "__main__":
    main(sys.argv[1])
