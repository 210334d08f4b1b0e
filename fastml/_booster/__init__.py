"""Grows boosted trees, for the boosting estimators, the pair search and the intervals."""
