"""Input validation: files, frames and arrays go in, and checked arrays come out."""
