"""The dialects of TIFF: which images a file holds, and what its metadata say of each."""
