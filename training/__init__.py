"""Makes the weights of the network that parts objects, from generated scenes alone."""
