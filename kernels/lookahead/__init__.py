"""Rates splits by what the best splits below them would gain."""
