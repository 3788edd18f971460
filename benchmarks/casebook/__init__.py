"""Realistic bugs, each with its fixed twin: `python -m benchmarks.casebook`."""
