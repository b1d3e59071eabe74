"""Estimators, paths, cross-validation and inference."""
