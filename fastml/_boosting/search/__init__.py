"""Chooses pairs and settings by short runs of boosting on folds."""
