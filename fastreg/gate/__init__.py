"""Regression verdicts: `check` measures two commits, `diff` reads two stored results."""
