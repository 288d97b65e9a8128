"""The parts of `eda`, and the checks that it shares with training."""
