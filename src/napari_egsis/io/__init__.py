"""Read and write images, labels, data sets, tables and saved work."""
