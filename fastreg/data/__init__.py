"""Bundled sets, synthetic problems and users' tables."""
