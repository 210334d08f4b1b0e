"""Builds the wheel."""
