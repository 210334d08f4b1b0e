"""Files in and out: CSV, Parquet, model files and ONNX."""
