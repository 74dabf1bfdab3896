"""An image's axes, channels and intensities, and their conversion to colors on one scale."""
