"""Runs one fuzzer under caps on memory and time: python -m tests.fuzzing.run TARGET CASES [FIRST_SEED]

A target's `prepare(folder)` gives a function of a random generator. That makes an input and returns
"accepted" or "refused". Any exception, crash or hang is a fault. Each case has its own seed.
"""

import faulthandler
import json
import os
import random
import resource
import sys
import tempfile
import traceback
from collections import Counter
from importlib import import_module
from pathlib import Path

MEMORY_BYTES = 3 * 2**30
CASE_SECONDS = 300  # Generous, since a case may be the first to compile a kernel.


def fuzz(case, seeds, seconds=CASE_SECONDS):
    outcomes = Counter()
    for seed in seeds:
        print(f"\rseed {seed} ", end="", file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            outcomes[case(random.Random(seed))] += 1
        except Exception:
            traceback.print_exc(limit=-4)
            outcomes["faults"] += 1
    faulthandler.cancel_dump_traceback_later()
    return outcomes


def main(target, cases, first_seed=0, seconds=CASE_SECONDS):
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # Each thread's stack and buffers count against the cap, whatever the number of cores.
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        case = import_module(f"tests.fuzzing.{target}").prepare(Path(folder))
        outcomes = fuzz(case, range(first_seed, first_seed + cases), seconds)
    print(json.dumps(outcomes))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
