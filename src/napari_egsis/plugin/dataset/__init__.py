"""The Data set dock."""
