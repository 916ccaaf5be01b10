"""Measurements through a running server. Each takes the folder of data sets; docs/benchmarks.md gives the commands."""
