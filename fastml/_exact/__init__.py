"""Exact trees and forests: their grower and their estimators."""
