"""Draws stored results; computes no statistic and runs no solver."""
