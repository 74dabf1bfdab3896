"""Segment Anything 2.1 (Ravi et al., 2024) as evidence for the solver."""
