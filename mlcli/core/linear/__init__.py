"""Learners whose scores are weighted sums of the features, and the solvers that they share."""
