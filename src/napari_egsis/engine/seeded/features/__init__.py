"""What describes a pixel or a superpixel."""
