"""Writes a model as a file, as SQL or as ONNX, and reads the file."""
