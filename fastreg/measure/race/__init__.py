"""Runs solvers, ours, peers' and users', in worker processes, and verifies what they return."""
