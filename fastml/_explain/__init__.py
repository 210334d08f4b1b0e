"""Reasons for predictions, from plain descriptions of models."""
