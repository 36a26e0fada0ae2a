"""Exact search: bounds from the codes first, then matching on the real vectors of the survivors."""

from search.engine.plan import METHODS, Plan, Reference, Term
from search.engine.ranking import Hit, Match, Ranking, Stats
from search.engine.strategies import nearest_images, run

__all__ = [
    "METHODS",
    "Hit",
    "Match",
    "Plan",
    "Ranking",
    "Reference",
    "Stats",
    "Term",
    "nearest_images",
    "run",
]
