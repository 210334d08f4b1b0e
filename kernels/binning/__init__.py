"""Turns numbers into bins, for boosting and for exact trees alike."""
