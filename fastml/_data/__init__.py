"""The input door: files, frames and arrays go in, and checked arrays come out."""
