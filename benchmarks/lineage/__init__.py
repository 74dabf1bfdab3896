"""Benchmarks of linking: its accuracy, its speed, and how quickly it is corrected."""
