"""Searching while photos are extracted again for a new version of a segmenter or a feature.

A *generation* is one version of each index that a query needs. Each photo is searched in the newest
generation that holds it, with a query made for that generation alone, and only the rankings are merged.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from catalog.models import Space
from catalog.spaces import is_current
from search import dispatch
from search.builds import Build, Index
from search.query import QueryError
from search.results import Found, Hit, Match

Key = TypeVar("Key")
LARGEST_GAP = 0.99  # Below 1, so that hits keep their order behind the poorest stand-in.


class Uncovered(Exception):
    """The query cannot be put in a generation's terms."""


class Version(NamedTuple):
    space: Space
    build: Build


class Bridge(NamedTuple):
    """Today's version of an outdated space, and the images that the outdated one holds."""

    space: Space
    build: Build
    only: list[int]


@dataclass(frozen=True)
class Generation(Generic[Key]):
    versions: dict[Key, Version]
    successors: dict[Space, Version]  # Of outdated spaces: today's version, if that has any photo yet.
    answered: list[int]  # The images that newer generations answer for.

    @property
    def is_outdated(self) -> bool:
        return not all(is_current(version.space) for version in self.versions.values())

    def bridge(self, space: Space) -> Bridge:
        if space not in self.successors:
            raise Uncovered
        outdated = dict(self.versions.values())[space]
        return Bridge(*self.successors[space], dispatch.held([outdated.index]).tolist())


def searchable(indexes: list[Index]) -> list[Version]:
    """Those that hold any image."""
    builds = zip(indexes, dispatch.usable_builds(indexes), strict=True)
    return [Version(index.space, build) for index, build in builds if build]


def search_all(choices: Mapping[Key, list[Version]], find: Callable[[Generation[Key]], Found]) -> Found:
    """Call `find` for each generation that has photos of its own. Each choice lists the newest first."""
    if all(len(versions) == 1 and is_current(versions[0].space) for versions in choices.values()):
        only = {key: version for key, [version] in choices.items()}
        found = find(Generation(only, {}, []))
        return found._replace(indexed=min(len(version.build.index) for version in only.values()))

    successors = {old.space: new for new, *rest in choices.values() if is_current(new.space) for old in rest}
    founds, answered, outdated = [], np.empty(0, np.int64), 0
    for versions in _combinations(choices):
        held = dispatch.held([version.build.index for version in versions.values()])
        own = np.setdiff1d(held, answered, assume_unique=True)
        if not own.size:
            continue
        generation = Generation(versions, successors, answered.tolist())
        try:
            founds.append(find(generation))
        except Uncovered:
            continue
        answered = np.concatenate([answered, own])
        outdated += len(own) * generation.is_outdated
    if not founds:
        raise QueryError(
            "The photos were indexed by an earlier version, which cannot answer this search. It works as "
            "soon as `serve` or `import_images` has indexed the first of them again."
        )
    return _merged(founds)._replace(indexed=len(answered), outdated=outdated)


def _combinations(choices: Mapping[Key, list[Version]]) -> Iterator[dict[Key, Version]]:
    """Go back in time, one space at a step. Features over one segmenter must agree on its regions."""
    left = {key: list(versions) for key, versions in choices.items()}
    while True:
        spaces = [versions[0].space for versions in left.values()]
        maps = {(space.segmenter, space.segmenter_version) for space in spaces}
        if len(maps) == len(dict(maps)):
            yield {key: versions[0] for key, versions in left.items()}
        replaceable = [versions for versions in left.values() if len(versions) > 1]
        if not replaceable:
            return
        max(replaceable, key=lambda versions: versions[0].space.pk).pop(0)


def _merged(founds: list[Found]) -> Found:
    """One ranking, in the units of the first. What the generations share is their mean distance."""
    unit = founds[0].mean_distance
    ranked = sorted(
        (unit * _behind(found.gap, hit.distance / found.mean_distance), hit.image, hit, number)
        for number, found in enumerate(founds)
        for hit in found.hits
    )

    def matches(hit: Hit) -> list[Match]:
        *_, own, number = ranked[hit.place]
        return founds[number].matches(own)

    hits = [Hit(image, distance, place) for place, (distance, image, *_) in enumerate(ranked)]
    stats = {
        name: value if isinstance(value, str) else round(sum(found.stats[name] for found in founds), 2)
        for name, value in founds[0].stats.items()
    }
    return Found(hits, matches, unit, stats)


def _behind(gap: float, distance: float) -> float:
    """The distance to expect from a query, given that to a stand-in which is `gap` from the query.

    In mean distances, 1 - d² acts as a cosine, and the cosines of two independent steps multiply.
    """
    gap = min(gap, LARGEST_GAP)
    return math.sqrt(gap**2 + distance**2 * (1 - gap**2))
