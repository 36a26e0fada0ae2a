import subprocess
import sys

from tests.programs import ROOT

SEARCHES = """
import numba.core.event, numpy as np, tempfile
from search import engine, warming
from search.index import DynRegFile

warming.warm_up(["objects", "jigsaw"])
index = DynRegFile.create(tempfile.mkdtemp(dir=FOLDER), dim=42)
index.add_many(range(200), np.random.default_rng(0).random((200, 70, 42)))
with numba.core.event.install_recorder("numba:compiler_lock") as loads:
    engine.nearest_images(index, np.ones((3, 42)))
    engine.nearest_rows(index, np.ones(42), 10)
print(len(loads.buffer))
"""


def test_searches_after_warming_up_neither_compile_nor_load_a_kernel(tmp_path):
    code = f"FOLDER = {str(tmp_path)!r}{SEARCHES}"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "0\n"
