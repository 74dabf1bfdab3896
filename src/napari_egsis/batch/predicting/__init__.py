"""Apply a classifier to any number of images of any size."""
