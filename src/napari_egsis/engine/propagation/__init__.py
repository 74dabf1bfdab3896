"""Propagate objects that are marked on a few slices through the rest of a volume."""
