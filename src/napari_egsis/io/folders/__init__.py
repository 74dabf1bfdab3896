"""Group a folder's files into images by their names, and read those images."""
