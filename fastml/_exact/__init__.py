"""Drives the kernels that grow exact trees, for single trees and forests."""
