"""EGSIS as published."""
