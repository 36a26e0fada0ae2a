"""Matchers and their bounds. They see only distance matrices: a row a part, a column a region.

Costs here are sums, before dividing by tau. Nothing allocates: the caller lends a ``Workspace``.
"""
