"""The kinds of test, and fitted trees: their one format, rules and importances."""
