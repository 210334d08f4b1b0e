"""Learns weighted sums of columns from a node's own rows."""
