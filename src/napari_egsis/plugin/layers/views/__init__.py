"""Layers as views of a project's images and annotations."""
