"""Real writers in other processes: read beside them, and kill them."""

import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from search.engine import nearest_images
from search.index import DynRegFile, IndexDamaged

# What the writers execute, in a process of their own.
PRELUDE = "import sys; from tests.search.index import test_crashes as t; t.{}(*sys.argv[1:])"
KEPT = 5
# The calls by which Python code changes a file, a folder or a lock.
FILE_SYSTEM_CALLS = {
    "open",
    "mkdir",
    "write",
    "flush",
    "close",
    "__exit__",
    "fsync",
    "replace",
    "unlink",
    "flock",
}


def start(request, function, *arguments):
    command = [sys.executable, "-c", PRELUDE.format(function.__name__), *map(str, arguments)]
    return subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE, text=True)


def commit(index, step):
    """One commit that replaces image 0, adds an image and deletes another."""
    index.add_many([0, step], [[[step]], [[step], [step + 1]]], delete=[step - KEPT], log_position=step)


def state_after(step):
    return {0: step} | {oid: oid for oid in range(max(step - KEPT + 1, 1), step + 1)}


def searched(index, method="scan"):
    return {hit.oid: hit.distance for hit in nearest_images(index, [[0]], k=100, method=method)}


def whole_step(folder):
    """The commit that an index is at, once it has proved whole and fit for more writing."""
    index = DynRegFile.open(folder)
    index.verify()
    step = index.log_position
    assert searched(index) == state_after(step)
    commit(index, step + 1)
    assert searched(index) == state_after(step + 1)
    assert {path.name for path in folder.iterdir()} - {"lock"} == {"manifest", *index.snapshot().segments}
    return step


@pytest.fixture
def index(tmp_path):
    index = DynRegFile.create(tmp_path / "index", 1, overflow=2)
    commit(index, 1)
    return index


def keep_writing(folder):
    index = DynRegFile.open(folder)
    for step in itertools.count(index.log_position + 1):
        commit(index, step)
        if step % 7 == 0:
            index.reorganize()


def test_searches_beside_a_writer_see_whole_commits(index, request):
    seen = [1]
    with start(request, keep_writing, index.folder) as writer:
        try:
            for method in itertools.cycle(["scan", "ssa", "noa"]):
                assert writer.poll() is None
                for reader in (index, DynRegFile.open(index.folder)):
                    found = searched(reader, method)
                    assert found == state_after(int(found[0]))
                    assert found[0] >= seen[-1]
                    seen.append(found[0])
                if len(set(seen)) > 100:
                    break
        finally:
            writer.kill()


def forked(target, *arguments):
    """Forking spares each victim the imports. It is safe here, in a process that has no other thread."""
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def load_the_encoder(folder):
    commit(DynRegFile.create(f"{folder}-warm", 1), 1)


def kill_at_random_moments(folder):
    load_the_encoder(folder)
    rng = random.Random(0)
    for trial in range(40):
        writer = forked(keep_writing, shutil.copytree(folder, f"{folder}-{trial}"))
        time.sleep(rng.uniform(0.005, 0.06))
        writer.kill()
        writer.join()
        print(f"{folder}-{trial}", writer.exitcode, sep="\t")


def victims(request, function, *arguments):
    """The folder and the exit code of each writer that the function started."""
    with start(request, function, *arguments) as killer:
        lines = [line.split("\t") for line in killer.stdout]
    assert killer.returncode == 0
    return [(request.config.rootpath / folder, int(code)) for folder, code in lines]


def test_a_writer_killed_at_a_random_moment_leaves_a_whole_commit(index, request):
    folders, codes = zip(*victims(request, kill_at_random_moments, index.folder), strict=True)

    assert set(codes) == {-signal.SIGKILL}
    for folder in folders:
        whole_step(folder)


ACTIONS = {
    "commit": lambda folder: commit(DynRegFile.open(folder), 2),
    "reorganize": lambda folder: DynRegFile.open(folder).reorganize(),
    "create": lambda folder: DynRegFile.create(f"{folder}/new", 1),
}


def die_at_call(number, action, folder):
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in FILE_SYSTEM_CALLS and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    ACTIONS[action](folder)
    sys.setprofile(None)


def kill_at_each_call(folder, action):
    load_the_encoder(folder)
    for number in itertools.count():
        writer = forked(die_at_call, number, action, shutil.copytree(folder, f"{folder}-{number}"))
        writer.join()
        print(f"{folder}-{number}", writer.exitcode, sep="\t", flush=True)
        if writer.exitcode != -signal.SIGKILL:
            return


def killed_at_each_call(request, index, action):
    folders, codes = zip(*victims(request, kill_at_each_call, index.folder, action), strict=True)
    assert len(codes) > 10
    assert codes[-1] == 0
    return folders


def test_a_commit_killed_at_each_step_leaves_the_old_or_the_new_state(index, request):
    folders = killed_at_each_call(request, index, "commit")

    # The commit also fills the overflow, so the kills fall in its reorganizing too.
    [merged] = DynRegFile.open(folders[-1]).snapshot().segments.values()
    assert len(merged) == 3
    assert [step for step, _ in itertools.groupby(map(whole_step, folders))] == [1, 2]


def test_reorganizing_killed_at_each_step_loses_nothing(tmp_path, request):
    index = DynRegFile.create(tmp_path / "index", 1, overflow=100)
    for step in range(1, 9):
        commit(index, step)

    folders = killed_at_each_call(request, index, "reorganize")

    counts = [len(DynRegFile.open(folder).snapshot().segments) for folder in folders]
    assert [count for count, _ in itertools.groupby(counts)] == [KEPT, 1]
    assert set(map(whole_step, folders)) == {8}


def test_creating_killed_at_each_step_leaves_an_empty_index_or_none(index, request):
    for folder in killed_at_each_call(request, index, "create"):
        try:
            created = DynRegFile.open(folder / "new")
        except IndexDamaged:
            created = DynRegFile.create(folder / "new", 1)
        commit(created, 1)
        assert whole_step(folder / "new") == 1


def write_past_the_room_left(folder):
    load_the_encoder(folder)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    with pytest.raises(OSError, match="too large"):
        DynRegFile.open(folder).add_many(range(2000), np.ones((2000, 1, 1)), log_position=9)


def test_a_write_that_finds_no_room_changes_nothing(index, request):
    before = sorted(index.folder.iterdir())

    assert victims(request, write_past_the_room_left, index.folder) == []

    assert sorted(index.folder.iterdir()) == before
    assert whole_step(index.folder) == 1
