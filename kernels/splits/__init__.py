"""The kinds of test, and the number that each reads from a row."""
