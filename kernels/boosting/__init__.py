"""The kernels of histogram gradient boosting."""
