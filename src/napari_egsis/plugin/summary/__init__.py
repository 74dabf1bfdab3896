"""The Summary dock."""
