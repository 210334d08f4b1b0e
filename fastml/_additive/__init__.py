"""Models that a person can read: additive models and scorecards."""
