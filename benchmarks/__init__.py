"""Reproduces the figures in docs/performance.md. Run `python -m benchmarks --help`."""
