"""The first interface: `Matrix`, `regression` and `FeatureComparisonTree`."""
