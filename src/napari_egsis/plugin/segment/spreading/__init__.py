"""Following an outline through the slices of a volume, or the frames of a time series."""
