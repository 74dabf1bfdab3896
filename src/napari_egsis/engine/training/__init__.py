"""Train the U-Net on what the user has labelled. Only this package needs PyTorch."""
