"""From the user's array to colors on one scale."""
