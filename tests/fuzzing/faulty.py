"""A target with one fault for each seed from 0 to 3, to show that the runner notices them."""

import ctypes
import random
import time

FAULTS = [lambda: [][0], lambda: bytearray(2**32), lambda: ctypes.string_at(0), lambda: time.sleep(60)]


def prepare(folder):
    by_draw = {random.Random(seed).random(): fault for seed, fault in enumerate(FAULTS)}

    def case(rng):
        by_draw[rng.random()]()
        return "accepted"

    return case
