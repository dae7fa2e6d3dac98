"""Timings beside the tools that physicists use now. Run `python -m benchmarks --help`."""
