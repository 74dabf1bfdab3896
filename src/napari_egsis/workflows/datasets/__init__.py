"""Segment the cases of a data set from their files of seeds, or fit a classifier to them."""
