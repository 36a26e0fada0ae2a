"""Random collections, and random plans over them."""

import numpy as np

from search.engine import Plan, Reference, Term
from search.index import DynRegFile, VAFile
from tests.search.engine.brute_force import COMBINERS, GREEDY, MATCHERS, NORMS, Regions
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
        geometry[:, 4] = random_areas(rng, len(spans))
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
