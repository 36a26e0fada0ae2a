from types import SimpleNamespace

import pytest

from catalog import turns


@pytest.fixture
def pauses_of(monkeypatch):
    """Runs transactions of 0.15 s on a made-up clock, and gives the time between each two."""
    clock = SimpleNamespace(now=1000.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(turns, "time", clock)
    monkeypatch.setattr(turns, "_turn", turns._Turn())

    def run(idle, vendor="sqlite", nested=False):
        monkeypatch.setattr(turns, "connection", SimpleNamespace(vendor=vendor, in_atomic_block=nested))
        pauses = []
        for _ in range(7):
            ended = clock.now
            clock.sleep(idle)
            with turns.taking_turns():
                pauses.append(round(clock.now - ended, 3))
                clock.sleep(0.15)
        return pauses

    return run


def test_a_loop_of_transactions_pauses_for_longer_than_sqlite_waits_between_looks(pauses_of):
    assert pauses_of(idle=0) == [0, 0, 0, 0.11, 0, 0, 0.11]


def test_nothing_else_is_held_up(pauses_of):
    assert pauses_of(idle=0.2) == [0.2] * 7
    assert pauses_of(idle=0, nested=True) == pauses_of(idle=0, vendor="postgresql") == [0] * 7
