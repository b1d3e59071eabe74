"""Runs benchmarks on request, inside the environment of one side.

This is a program for the project's own Python, so it imports asv_runner and pytest, and nothing
else of fastreg. Every job runs in a fork, as asv gives every benchmark its own process. A benchmark
stays set up between requests for a sample, which lets the two sides take turns within milliseconds.
"""
