"""Regression tracking: `check`, `bisect` and `history` measure commits; `diff` reads results."""
