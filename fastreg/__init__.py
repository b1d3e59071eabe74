"""Benchmarks and Numba solvers for linear regression."""
