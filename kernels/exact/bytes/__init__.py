"""The exact search's faster methods for columns that are coded as bytes."""
