"""A short run of each fuzzer. run.py tells how to make a long one."""

import json
import subprocess
import sys

import pytest

from tests.programs import ROOT


def fuzz(*arguments):
    command = [sys.executable, "-m", "tests.fuzzing.run", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=600)


@pytest.mark.parametrize(
    ("target", "cases"), [("region_maps", 3000), ("indexes", 300), ("masks", 500), ("queries", 300)]
)
def test_changed_input_gives_a_result_or_a_clear_error(target, cases):
    finished = fuzz(target, cases)
    assert finished.returncode == 0, finished.stderr
    outcomes = json.loads(finished.stdout.splitlines()[-1])
    assert min(outcomes["accepted"], outcomes["refused"]) > cases / 50


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("seed", "sign"), list(enumerate(["IndexError", "MemoryError", "Segmentation fault", "Timeout"]))
)
def test_the_runner_notices_each_kind_of_fault(seed, sign):
    finished = fuzz("faulty", 1, seed, 1)
    assert finished.returncode != 0
    assert sign in finished.stderr
