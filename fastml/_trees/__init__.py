"""The format of fitted trees: their tests, and how they predict, print and explain."""
