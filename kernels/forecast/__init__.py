"""The features that a forecaster reads, made from each series' own past."""
