"""The values that every layer shares: windows, grids, label stores and object sets."""
