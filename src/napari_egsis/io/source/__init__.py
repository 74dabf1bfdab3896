"""An image as a lazy array with named axes, a pixel size, units and resolution levels."""
