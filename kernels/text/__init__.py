"""Reads numbers from text."""
