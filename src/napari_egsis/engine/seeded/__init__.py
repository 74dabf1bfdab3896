"""Segmentation from strokes, trimaps and boxes: superpixels, a graph, and labels that spread."""
