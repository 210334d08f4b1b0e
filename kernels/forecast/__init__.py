"""Simple forecasts from each series' own past, and the network that combines them."""
