"""Slides small trees along whole series."""
