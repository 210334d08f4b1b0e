"""The features that a forecaster in a model file of version 3 reads. Nothing else uses them."""
