"""The small U-Net: how it runs without PyTorch, and what it is shown of an image."""
