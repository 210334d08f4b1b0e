"""Forecasts of many series from one long table."""
