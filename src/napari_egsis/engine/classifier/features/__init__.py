"""The classifier's features, which are the same at any exposure and in any tile."""
