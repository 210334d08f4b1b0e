"""Finds the tests between columns that held-out rows support, for any model of trees."""
