"""Arrays in, arrays out: everything that segments, and nothing that reads files."""
