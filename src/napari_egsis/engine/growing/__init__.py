"""Grow a cell around each nucleus."""
