"""Fitting a model to a user's table of any length, storing it, and predicting with it."""
