"""Train the network that splits touching objects, on generated scenes alone."""
