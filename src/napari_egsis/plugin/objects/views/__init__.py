"""The Objects dock's widgets."""
