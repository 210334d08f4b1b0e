"""Sends rows down fitted trees."""
