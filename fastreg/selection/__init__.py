"""Folds, the search over penalties, and metrics. Loading it imports no scikit-learn."""
