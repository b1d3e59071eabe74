"""Workloads, scoring, the one sampler, child processes and stored results."""
