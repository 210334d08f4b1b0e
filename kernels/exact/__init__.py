"""Grows exact trees."""
