"""Intervals and power laws: numbers in, an `Interval` out."""
