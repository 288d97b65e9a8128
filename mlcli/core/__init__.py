"""The algorithms and metrics: arrays in, arrays out."""
