"""A reader for each format of images, and a writer for each format of labels."""
