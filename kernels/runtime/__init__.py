"""What every kernel is built on: compiling, caching, vectors, atomics and random numbers."""
