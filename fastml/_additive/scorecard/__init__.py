"""The scorecard: a few bins for each column, and whole points."""
