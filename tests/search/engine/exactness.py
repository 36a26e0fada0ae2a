"""Checking a plan against the brute force, in every way of running it.

Two sums of the same numbers may differ in the last place, so this takes two steps. A scan that returns
every image must have the brute force's distances, up to rounding. Then every other search must return
the head of that scan, to the last bit.
"""

import itertools
import math
from dataclasses import fields, replace

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st

from search.engine import METHODS, Hints, run
from search.index import VAFile
from tests.search.engine import brute_force
from tests.search.engine.brute_force import GREEDY
from tests.search.engine.generators import KINDS, pick
from tests.search.matching.oracles import overlap

ROUNDING = 1e-12
HINTS = [Hints(*flags) for flags in itertools.product([False, True], repeat=len(fields(Hints)))]
WAYS = [{"method": method} for method in METHODS] + [{"method": "noa", "hints": hints} for hints in HINTS]

seeds = st.integers(0, 2**32)
kinds = st.sampled_from(list(KINDS))
part_counts = st.sampled_from([1, 2, 2, 3, 3, 4, 5, 6, 7, 9])
shapes = st.tuples(st.integers(0, 2), st.integers(0, 3), part_counts).filter(lambda shape: any(shape[:2]))
queries = st.lists(shapes, min_size=1, max_size=3)


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, phases=[Phase.generate])


def pairs_of(ranking):
    return [(hit.distance, hit.oid) for hit in ranking]


def assignments(plan, stored, oid):
    return [brute_force.assignment(plan, reference, stored, oid) for reference in plan.references]


def order_hangs_on_rounding(reference, task):
    """Whether two cells are so close that either might come first. Cells of equal inputs tie for sure."""
    cells, order = task.matrix.ravel(), task.matrix.argsort(axis=None)
    inputs = cells[None] if reference.combine in ("and", "or") else task.layers.reshape(-1, len(cells))
    close = np.diff(cells[order]) <= ROUNDING * cells[order][1:]
    return (close & np.diff(inputs[:, order]).any(axis=0)).any()


def without_toss_ups(plan, stored):
    """The plan, less the images that have no one right distance under a greedy matcher."""
    if plan.matcher not in GREEDY:
        return plan
    toss_ups = [
        oid
        for oid in brute_force.taking_part(plan, stored)
        for reference, task in zip(plan.references, assignments(plan, stored, oid), strict=True)
        if task and order_hangs_on_rounding(reference, task)
    ]
    return replace(plan, exclude=[*plan.exclude, *toss_ups])


def assert_close(found, expected, tasks):
    """A matcher subtracts, so its rounding is relative to the largest cell."""
    largest = max([expected, *(task.matrix.max() for task in tasks if task)])
    assert abs(found - expected) <= ROUNDING * largest


def assert_matches(matcher, task, matches):
    """The matches are ones that the matcher may make, and they add up to its distance."""
    taken = {match.part: match.region for match in matches}
    assert [match.part for match in matches] == sorted(taken)
    for match in matches:
        assert math.isclose(match.distance, task.matrix[match.part, match.region], rel_tol=ROUNDING)
        assert match.box == tuple(task.geometry[match.region, :4].tolist())
    expected = brute_force.MATCHERS[matcher](task)
    if expected == math.inf:
        assert not matches
        return
    if task.conditional:
        assert task.allows(np.array([list(taken.values())])).all()
    if matcher in ("irm", "irm_area"):
        credits = brute_force.irm_credits(task, by_area=matcher == "irm_area")
        assert list(taken) == np.flatnonzero(credits.any(axis=1)).tolist()
        assert all(credits[part, region] >= credits[part].max() - ROUNDING for part, region in taken.items())
    elif matcher == "best":
        assert len(taken) == task.parts
        assert_close(
            np.average([match.distance for match in matches], weights=task.weights), expected, [task]
        )
    else:
        assert len(taken) == task.pairs
        assert max(taken.values()) < task.usable.shape[1]
        assert matcher == "lower_bound" or not overlap(task.spans, taken.values())
        assert matcher != "upper_bound" or taken == brute_force.greedy_pairs(task)
        assert_close(task.distance(taken), expected, [task])


def assert_terms(reference, stored, oid, match):
    for term, found in zip(reference.terms, match.terms, strict=True):
        matrix = brute_force.distance_matrix(term, stored[term.index.folder][oid].vectors)
        cell = (0, 0) if isinstance(term.index, VAFile) else (match.part, match.region)
        assert math.isclose(found, matrix[cell], rel_tol=ROUNDING)


def assert_all_matches(plan, stored, hit):
    for number, task in enumerate(assignments(plan, stored, hit.oid)):
        matches = [match for match in hit.matches if match.reference == number]
        if task and plan.references[number].role != "not":
            assert_matches(plan.matcher, task, matches)
        else:
            assert not matches
        for match in matches:
            assert_terms(plan.references[number], stored, hit.oid, match)


def checked_scan(plan, stored):
    """Every image that takes part, as the engine ranks it, once the brute force has agreed."""
    plan = replace(plan, k=10_000, method="scan")
    ranking = run(plan)
    expected = {oid: distance for distance, oid in brute_force.search(plan, stored)}
    assert sorted(hit.oid for hit in ranking) == sorted(expected)
    assert pairs_of(ranking) == sorted(pairs_of(ranking))
    files, of_content = brute_force.files_of(plan, stored), {}
    for hit in ranking:
        if not math.isclose(hit.distance, expected[hit.oid], rel_tol=ROUNDING):
            assert_close(hit.distance, expected[hit.oid], assignments(plan, stored, hit.oid))
        # Copies share their records, and must tie exactly wherever they lie in the files.
        assert of_content.setdefault(tuple(id(file[hit.oid]) for file in files), hit.distance) == hit.distance
    return ranking


def assert_exact(rng, plan, stored):
    """Check the plan in every way of running it, and then with a limit on or just under a distance."""
    plan = without_toss_ups(plan, stored)
    everything = checked_scan(plan, stored)
    for hit in everything[:: max(1, len(everything) // 6)]:
        assert_all_matches(plan, stored, hit)
    edge = pick(rng, everything[: plan.k + 2]).distance if everything else 1.0
    for limit in (math.inf, pick(rng, [edge, math.nextafter(edge, 0)])):
        expected = [hit for hit in everything if hit.distance <= limit][: plan.k]
        for way in WAYS:
            ranking = run(replace(plan, max_distance=limit, **way))
            assert pairs_of(ranking) == pairs_of(expected), (limit, way)
            assert [hit.pairs for hit in ranking] == [hit.pairs for hit in expected], (limit, way)
            assert len(everything) <= ranking.stats.images <= len(brute_force.filtered(plan, stored))
            assert len(ranking) <= ranking.stats.matchings <= ranking.stats.images
    return everything
