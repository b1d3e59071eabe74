"""Regression verdicts for two commits or two sets of results."""
