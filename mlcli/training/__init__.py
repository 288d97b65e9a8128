"""Fitting features and learners on folds: validation, blending and search."""
