"""Random collections, and random plans over them."""

from dataclasses import replace

import numpy as np

from search.engine import Limits, Plan, Reference, Relation, Term
from search.index import DynRegFile, VAFile
from tests.search.engine.brute_force import (
    COMBINERS,
    GREEDY,
    MATCHERS,
    NORMS,
    RELATIONS,
    Regions,
    dynamic_terms,
)
from tests.search.matching.oracles import tree_spans

# Each kind of collection: how its vectors are stored, their size, and how they are drawn.
KINDS = {
    "normal": ("float32", 1, lambda rng, shape: rng.normal(size=shape)),
    "halves": ("float16", 1, lambda rng, shape: rng.normal(size=shape)),
    "grid": ("float16", 1, lambda rng, shape: rng.integers(0, 3, shape)),
    "sparse": ("float32", 1, lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.2)),
    "heavy tails": ("float32", 1, lambda rng, shape: rng.standard_cauchy(shape)),
    "far from the origin": ("float32", 1, lambda rng, shape: 1e6 + rng.normal(size=shape)),
    "far halves": ("float16", 8, lambda rng, shape: 6e4 + 100 * rng.normal(size=shape)),
    "subnormal halves": ("float16", 2.0**-20, lambda rng, shape: 1e-6 * rng.normal(size=shape)),
    "tiny": ("float32", 2.0**-80, lambda rng, shape: 1e-24 * rng.normal(size=shape)),
    "huge": ("float32", 2.0**49, lambda rng, shape: 9e14 * rng.uniform(-1, 1, shape)),
    "rows of any size": (
        "float32",
        1,
        lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, (shape[0], 1)),
    ),
}


def pick(rng, choices):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


def random_spans(rng, leaves):
    """Flat regions, a tree, or regions that overlap anyhow. The leaves come in any order."""
    spans = tree_spans(rng, leaves)
    layout = rng.integers(3)
    if layout == 0:
        spans = spans[:leaves]
    if layout == 1:
        for inner in spans[leaves:]:
            inner[:] = np.sort(rng.choice(leaves + 1, 2, replace=False))
    if rng.random() < 0.3:
        rng.shuffle(spans[:leaves])
    return tuple(map(tuple, spans.tolist()))


def random_areas(rng, count):
    """Mostly positive; sometimes with zeros, or all zero."""
    return rng.random(count) * (rng.random(count) < pick(rng, [1, 1, 1, 0.6, 0]))


def random_boxes(rng, count):
    """On a grid, so that edges and centres often tie, and gaps are often just 0.1."""
    steps = pick(rng, [5, 10, 10, 1000])
    return np.sort(rng.integers(steps + 1, size=(count, 2, 2)), axis=1).reshape(count, 4) / steps


class Collection:
    """Index files of several features, and beside them a plain record of what they should hold."""

    def __init__(self, folder, rng, kind, dynamic_dims, static_dims):
        self.dtype, self.unit, self.draw = KINDS[kind]
        options = {"dtype": self.dtype, "overflow": 3}
        self.dynamic = [DynRegFile.create(folder / f"d{n}", d, **options) for n, d in enumerate(dynamic_dims)]
        self.static = [VAFile.create(folder / f"s{n}", d, **options) for n, d in enumerate(static_dims)]
        self.indexes = self.dynamic + self.static
        self.stored = {index.folder: {} for index in self.indexes}
        self.common = {index.folder: self.draw(rng, (6, index.dim)) for index in self.indexes}
        self.layouts = [random_spans(rng, leaves) for leaves in (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8)]

    def vectors(self, rng, index, count):
        """Some are fresh. The others come from a few, so that cells and whole images tie."""
        common = rng.choice(self.common[index.folder], count)
        fresh = rng.random((count, 1)) < pick(rng, [1, 1, 0.5, 0])
        return np.where(fresh, self.draw(rng, common.shape), common)

    def regions(self, rng, index, spans):
        if index in self.static:
            return Regions(self.vectors(rng, index, 1).astype(self.dtype))
        if rng.random() < 0.02:
            spans = pick(rng, self.layouts)  # This index disagrees with the others.
        geometry = rng.random((len(spans), 7), np.float32)
        geometry[:, :4] = random_boxes(rng, len(spans))
        geometry[:, 4] = random_areas(rng, len(spans)).round(pick(rng, [1, 4]))
        return Regions(self.vectors(rng, index, len(spans)).astype(self.dtype), spans, geometry)

    def change(self, rng, add=(), delete=()):
        """Each index gets its own order, and misses a few of the changes. Some images are copies."""
        images = {}
        for oid in add:
            if images and rng.random() < 0.2:
                images[oid] = pick(rng, images.values())
            else:
                spans = pick(rng, self.layouts)
                images[oid] = {index: self.regions(rng, index, spans) for index in self.indexes}
        for index in self.indexes:
            oids = [oid for oid in rng.permutation(list(images)).tolist() if rng.random() < 0.96]
            gone = [oid for oid in delete if rng.random() < 0.96]
            self.write(index, {oid: images[oid][index] for oid in oids}, gone)

    def write(self, index, images, delete=()):
        if index in self.static:
            index.add_many(images, [image.vectors[0] for image in images.values()], delete=delete)
        else:
            vectors, spans, geometry = ([image[n] for image in images.values()] for n in range(3))
            index.add_many(images, vectors, spans=spans, geometry=geometry, delete=delete)
        for oid in delete:
            self.stored[index.folder].pop(oid, None)
        self.stored[index.folder].update(images)


def random_term(rng, collection, index, parts, metric, short):
    """With ``short``, every factor has few bits, so that a tie on paper is a tie in any order of sums."""

    def factors(count=None):
        return rng.choice([0.25, 0.5, 1, 1.5, 3], count) if short else rng.lognormal(size=count)

    vectors = collection.vectors(rng, index, parts)
    dim_weights = None
    if rng.random() < 0.5:
        dim_weights = factors(index.dim) * (rng.random(index.dim) < pick(rng, [1, 1, 0.7, 0.7, 0.2]))
        dim_weights *= 2.0 ** pick(rng, [0, 0, 0, 0, -20, 20])
    scale = pick(rng, [1.0, factors(), factors(), factors() * 2.0 ** pick(rng, [-30, 30])])
    return Term(
        index,
        vectors.astype(collection.dtype) if short else vectors,
        penalty=pick(rng, [0, 1, 1, 30]) * factors() * scale * collection.unit,
        metric=metric or pick(rng, NORMS),
        dim_weights=dim_weights,
        weight=rng.lognormal(),
        scale=scale,
    )


def random_reference(rng, collection, shape, metric, combine, short):
    static, dynamic, parts = shape
    terms = [
        random_term(rng, collection, pick(rng, indexes), rows, metric, short)
        for indexes, rows, count in [(collection.static, 1, static), (collection.dynamic, parts, dynamic)]
        for _ in range(count)
    ]
    return Reference(
        tuple(terms[n] for n in rng.permutation(len(terms))),
        combine=combine or pick(rng, COMBINERS),
        weight=rng.lognormal(),
        areas=random_areas(rng, parts) if dynamic and rng.random() < 0.7 else None,
    )


def random_filters(rng, collection):
    known = sorted(set().union(*collection.stored.values()))
    oids = [*known, 999_999]
    filters = {
        "positions": tuple(sorted(rng.integers(len(known) + 5, size=2).tolist())),
        "only": [oid for oid in rng.permutation(oids).tolist() if rng.random() < 0.7],
        "exclude": rng.choice(oids, 5).tolist(),
    }
    return {name: value for name, value in filters.items() if rng.random() < 0.2}


def random_plan(rng, collection, shapes, metric=None, matcher=None, inside=None, between=None):
    """A reference for each (static terms, dynamic terms, parts). Whatever is not given is drawn."""
    matcher = matcher or pick(rng, MATCHERS)
    short = matcher in GREEDY or rng.random() < 0.5
    return Plan(
        tuple(random_reference(rng, collection, shape, metric, inside, short) for shape in shapes),
        k=pick(rng, [1, 1, 2, 3, 5, 10, 1000]),
        use_penalty=bool(rng.integers(2)),
        combine=between or pick(rng, COMBINERS),
        matcher=matcher,
        **random_filters(rng, collection),
    )


def random_limits(rng):
    choices = {
        "area": (pick(rng, [0, 0.1, 0.3]), pick(rng, [0.3, 0.7, 1])),
        "inner": (0.4, pick(rng, [0.4, 0.5]), pick(rng, [0.4, 0.6]), 0.5),
        "outer": (*rng.choice([0, 0.2], 2).tolist(), *rng.choice([0.6, 0.8, 1], 2).tolist()),
    }
    return Limits(**{name: value for name, value in choices.items() if rng.random() < 0.45})


def random_relations(rng, parts):
    pairs = [rng.choice(parts, 2, replace=False).tolist() for _ in range(rng.integers(1, parts + 2))]
    return tuple(Relation(*pair, pick(rng, RELATIONS)) for pair in pairs)


def with_conditions(rng, plan, wanted):
    """The plan with random "weights", "limits" and "relations", those ``wanted``, wherever they fit."""
    references = []
    for reference in plan.references:
        changes = {}
        for term in dynamic_terms(reference)[:1]:
            parts = len(term.vectors)
            if "weights" in wanted:
                changes["part_weights"] = rng.lognormal(0, pick(rng, [0, 1, 1, 1, 2]), parts).tolist()
            if "limits" in wanted and plan.matcher in ("hungarian", "best"):
                changes["limits"] = [random_limits(rng) if rng.random() < 0.6 else None for _ in range(parts)]
            if "relations" in wanted and plan.matcher == "hungarian" and 2 <= parts <= 8:
                changes["relations"] = random_relations(rng, parts)
        references.append(replace(reference, **changes))
    return replace(plan, references=tuple(references))


class Clustered(Collection):
    """Thousands of images, in clusters like real ones, so that bounds prune and threads share the work."""

    def __init__(self, folder, rng, count):
        super().__init__(folder, rng, "halves", (96, 24), (48,))
        self.centres = {index: rng.normal(size=(30, index.dim)) for index in self.indexes}
        self.layouts = [random_spans(rng, leaves) for leaves in (1, 2, 4, 5, 6, 7, 8, 9, 10, 10, 12, 12)]
        self.change(rng, add=range(count * 9 // 10))
        self.change(rng, add=range(count * 8 // 10, count), delete=range(0, count, 17))

    def vectors(self, rng, index, count):
        return rng.choice(self.centres[index], count) + 0.4 * rng.normal(size=(count, index.dim))
