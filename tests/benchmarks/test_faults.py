import shutil
import subprocess

import pytest

from benchmarks import faults
from tests.programs import ROOT


def test_kills_and_a_full_disk_lose_nothing_and_change_no_answer(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*faults.NAMESPACE, "true"]).returncode:
        pytest.skip("a disk to fill needs a user namespace")
    done = subprocess.run(
        faults.command(tmp_path, 4, 0), cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "4 kills and a full disk" in done.stdout
