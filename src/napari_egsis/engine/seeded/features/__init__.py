"""Features that describe a pixel or a superpixel."""
