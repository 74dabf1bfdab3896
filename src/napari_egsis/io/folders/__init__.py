"""A folder is an experiment: group its files into images by their names, and read those."""
