"""Reads and writes CSV text."""
