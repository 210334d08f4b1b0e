"""Exports a model as an ONNX graph in float64, with the same arithmetic as its kernels."""
