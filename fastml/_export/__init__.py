"""Model files and ONNX graphs, from plain descriptions of models."""
