"""What all the rest is built on. It knows nothing of tables or models."""
