"""Exact search: bounds from the codes first, then matching on the real vectors of the survivors."""

from search.engine.combiners import COMBINERS
from search.engine.metrics import METRICS, quadratic_transform
from search.engine.plan import METHODS, ROLES, Hints, Limits, Plan, Reference, Relation, Term
from search.engine.ranking import Hit, Match, Ranking, Stats
from search.engine.rows import Rows, RowStats, nearest_rows
from search.engine.strategies import nearest_images, run
from search.matching.conditions import RELATIONS
from search.matching.matchers import MATCHERS

__all__ = [
    "COMBINERS",
    "MATCHERS",
    "METHODS",
    "METRICS",
    "RELATIONS",
    "ROLES",
    "Hints",
    "Hit",
    "Limits",
    "Match",
    "Plan",
    "Ranking",
    "Reference",
    "Relation",
    "RowStats",
    "Rows",
    "Stats",
    "Term",
    "nearest_images",
    "nearest_rows",
    "quadratic_transform",
    "run",
]
