"""Accuracy, speed and memory, beside peers in the same run. See docs/benchmarks.md."""
