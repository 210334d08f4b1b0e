"""Gradient boosting: its training, its estimators, Auto and the search for pairs."""
