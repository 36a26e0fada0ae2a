"""Relevance feedback (thesis 7.2): marks move a plan's vectors, and teach it which of them matter.

docs/feedback.md has the method.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search import dispatch, engine
from search.expansion import whole_photo
from search.index import Entry, VAFile

Floats = NDArray[np.float64]

PRIOR_MARKS = 2  # Marks that say nothing, averaged in so that one real mark cannot decide much.
SAMPLE_IMAGES = 32  # They show what an ordinary distance is.
PUSH = 0.8  # The step away from wrong matches, as a share of the way to them.
# For kinds of things: the further step away from wrong matches, and those to and from the marked photos.
KIND_PUSH, RIGHT_PHOTOS, WRONG_PHOTOS = 0.7, 1.5, 1.0
LEARNING_RATE = 0.2  # A weight's logarithm changes by this much for a gap of one deviation...
MAX_GAP = 3.0  # ...up to this many.
_NORMS = {"l1": 1, "l2": 2, "linf": np.inf}


@dataclass(frozen=True, eq=False)
class _Matched:
    """What one reference matches in some images. NaN stands where a part has no region."""

    sums: list[Floats]  # For each term, (rows, dim): the sum of each row's matches.
    photos: list[Floats]  # The same for the whole photos that those lie in.
    distances: list[Floats]  # For each term, (images, rows).


def refine(plan: engine.Plan, right: list[int], wrong: list[int], kinds: bool = False) -> engine.Plan:
    """The plan after learning from the images marked right and wrong. Ids that it cannot match are ignored.

    It has the same references, terms and parts, with other vectors and weights. With `kinds`, the vectors
    say what kind a thing is, and its usual surroundings help to find it.
    """
    references = list(plan.references)
    marked = _matchings_by_reference(plan, [*right, *wrong])  # In one go, as shards may have to be asked.
    required = [number for number, reference in enumerate(references) if reference.role == "all"]
    # A wrong image may lack just one of the things asked for, so they share the blame.
    blame = 1 / max(sum(_parts(references[number]) for number in required), 1)
    gaps = np.zeros(len(references))
    for number, reference in enumerate(plan.references):
        if hits := marked[number]:
            entries = _entries(reference, hits)
            good, bad = (
                _matched(reference, [hit for hit in hits if hit.oid in marks], entries)
                for marks in (set(right), set(wrong))
            )
            term_gaps = _gaps(plan, reference, good, bad)
            references[number] = _weighted(_moved(reference, good, bad, blame, kinds), term_gaps)
            gaps[number] = np.mean([gap.mean() for gap in term_gaps])
    combine, weights = _reweighed(plan.combine, [references[n].weight for n in required], gaps[required])
    for number, weight in zip(required, weights, strict=True):
        references[number] = replace(references[number], weight=weight)
    return replace(plan, references=tuple(references), combine=combine)


def _is_static(term: engine.Term) -> bool:
    return isinstance(term.index, VAFile)


def _queries(term: engine.Term) -> Floats:
    return np.asarray(term.vectors, np.float64)


def _parts(reference: engine.Reference) -> int:
    return max(len(_queries(term)) for term in reference.terms)


def _match(plan: engine.Plan, reference: engine.Reference, oids: list[int]) -> list[engine.Hit]:
    """One reference by itself against these images, whatever the plan's filters say."""
    if not oids:
        return []
    alone = (replace(reference, role="all"),)
    return dispatch.run(
        engine.Plan(alone, len(oids), "scan", plan.use_penalty, only=oids, matcher=plan.matcher)
    )


def _matchings_by_reference(plan: engine.Plan, oids: list[int]) -> list[list[engine.Hit]]:
    """Among alternatives, an image speaks only of the one that it is nearest to. None speaks of a "not"."""
    hits = [[] if r.role == "not" else _match(plan, r, oids) for r in plan.references]
    rivals = {
        number: reference.weight if reference.role == "any" else 1.0
        for number, reference in enumerate(plan.references)
        if reference.role == "any" or plan.combine == "or"
    }
    bids = sorted((hit.distance / rivals[n], n, hit.oid) for n in rivals for hit in hits[n])
    nearest = {oid: number for _, number, oid in reversed(bids)}
    for number in rivals:
        hits[number] = [hit for hit in hits[number] if nearest[hit.oid] == number]
    return hits


def _entries(reference: engine.Reference, hits: list[engine.Hit]) -> list[dict[int, Entry]]:
    """For each term."""
    return [dispatch.entries(term.index, [hit.oid for hit in hits]) for term in reference.terms]


def _matched(
    reference: engine.Reference, hits: list[engine.Hit], entries: list[dict[int, Entry]]
) -> _Matched:
    matched = _Matched([], [], [])
    pairs = [hit.pairs for hit in hits]
    for term, stored in zip(reference.terms, entries, strict=True):
        queries = _queries(term)
        total, photos = np.zeros((2, *queries.shape))
        distances = np.full((len(hits), len(queries)), np.nan)
        factors = term.scale * np.asarray(1 if term.dim_weights is None else term.dim_weights)
        for image, hit in enumerate(hits):
            rows, regions = np.array([(0, 0)] if _is_static(term) else pairs[image], int).reshape(-1, 2).T
            entry = stored.get(hit.oid)
            # It may have been deleted or replaced since it was matched.
            if entry is not None and (regions < len(entry.vectors)).all():
                found = entry.vectors[regions]
                total[rows] += found
                photos[rows] += whole_photo(entry)
                differences = factors * (found - queries[rows])
                distances[image, rows] = np.linalg.norm(differences, _NORMS[term.metric], axis=1)
        matched.sums.append(total)
        matched.photos.append(photos)
        matched.distances.append(distances)
    return matched


def _count(distances: Floats) -> NDArray[np.int64]:
    return np.isfinite(distances).sum(axis=0)


def _moved(
    reference: engine.Reference, good: _Matched, bad: _Matched, blame: float, kinds: bool
) -> engine.Reference:
    """Rocchio's step: to the centre of the query and the right matches, then away from the wrong ones."""
    terms = []
    for number, term in enumerate(reference.terms):
        queries = _queries(term)
        rights, wrongs = _count(good.distances[number])[:, None], _count(bad.distances[number])[:, None]
        centres = (queries + good.sums[number]) / (1 + rights)
        away = blame * (wrongs * centres - bad.sums[number]) / (wrongs + PRIOR_MARKS)
        moved = centres + PUSH * away
        if kinds:
            towards, away_from = (
                good.photos[number] / (rights + 1),
                bad.photos[number] / (wrongs + PRIOR_MARKS),
            )
            moved += KIND_PUSH * away + blame * (RIGHT_PHOTOS * towards - WRONG_PHOTOS * away_from)
        if _is_unit_length(term):
            # Back to the sphere, where distances have the scale that scores assume.
            lengths = np.linalg.norm(moved, axis=1, keepdims=True)
            moved = np.divide(moved, lengths, out=queries.copy(), where=lengths > 1e-6)
        terms.append(replace(term, vectors=moved))
    return replace(reference, terms=tuple(terms))


def _is_unit_length(term: engine.Term) -> bool:
    """The index has a say, because the histogram of one flat colour has length 1 too."""
    entries = dispatch.first_entries(term.index, 4)
    rows = np.concatenate([_queries(term), *(entry.vectors for entry in entries)])
    return bool(np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.005))


def _spread(term: engine.Term, most: int) -> list[int]:
    """Ids from all over the term's index."""
    oids = dispatch.held([term.index])
    return oids[np.linspace(0, len(oids), min(len(oids), most), endpoint=False, dtype=int)].tolist()


def _gaps(plan: engine.Plan, reference: engine.Reference, good: _Matched, bad: _Matched) -> list[Floats]:
    """For each row of each term: how much farther the wrong images are than the right ones.

    The unit is the deviation of ordinary images, which also stand in for a kind of mark that is missing.
    """
    if len(plan.references) == len(reference.terms) == _parts(reference) == 1:
        return [np.zeros(1)]  # Nothing to weigh it against.
    free = replace(reference, limits=None, relations=())
    hits = _match(plan, free, _spread(reference.terms[0], SAMPLE_IMAGES))
    sample = _matched(free, hits, _entries(free, hits))
    gaps = []
    for usual, near, far in zip(sample.distances, good.distances, bad.distances, strict=True):
        count = np.maximum(_count(usual), 1)
        mean = np.nansum(usual, axis=0) / count
        deviation = np.sqrt(np.nansum((usual - mean) ** 2, axis=0) / count)
        right, wrong = (np.nansum(d - mean, axis=0) / (_count(d) + PRIOR_MARKS) for d in (near, far))
        gaps.append(
            np.divide(wrong - right, deviation, out=np.zeros_like(mean), where=deviation > 1e-6 * mean)
        )
    return gaps


def _weighted(reference: engine.Reference, gaps: list[Floats]) -> engine.Reference:
    """A part gains by its gaps under all dynamic features, and a feature by its gaps in all parts."""
    given = [term.weight for term in reference.terms]
    combine, weights = _reweighed(reference.combine, given, np.array([gap.mean() for gap in gaps]))
    terms = tuple(replace(term, weight=weight) for term, weight in zip(reference.terms, weights, strict=True))
    part_weights = reference.part_weights
    if _parts(reference) > 1:
        dynamic = [gap for term, gap in zip(terms, gaps, strict=True) if not _is_static(term)]
        before = np.ones(_parts(reference)) if part_weights is None else part_weights
        part_weights = _shifted(before, np.mean(dynamic, axis=0))
    return replace(reference, terms=terms, combine=combine, part_weights=part_weights)


def _reweighed(combine: str, weights: list[float], gaps: Floats) -> tuple[str, list[float]]:
    """Only an average can take weights. A plain one starts from equal ones."""
    if len(weights) < 2 or combine in ("and", "or") or not gaps.any():
        return combine, weights
    return "weighted_average", _shifted(weights if combine != "average" else np.ones(len(weights)), gaps)


def _shifted(weights: ArrayLike, gaps: Floats) -> list[float]:
    """The same total, with more of it where the gap is wider."""
    given = np.asarray(weights, np.float64)
    learned = given * np.exp(LEARNING_RATE * np.clip(gaps - gaps.mean(), -MAX_GAP, MAX_GAP))
    return (learned * given.sum() / learned.sum()).tolist()
