"""The image source: one lazy array with named axes, pixel size, units and levels."""
