"""What only a forecaster in a model file of version 3 needs. It must never change."""
