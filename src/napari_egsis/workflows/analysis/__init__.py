"""From the objects of an image to its tables: phenotypes, relatives, ratios and thresholds."""
