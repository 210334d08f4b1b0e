"""Drives the boosting kernels."""
