"""Train the default method's networks for trimaps and corrections, on generated scenes."""
