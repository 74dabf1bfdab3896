"""From painted images to a model."""
