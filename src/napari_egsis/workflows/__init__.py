"""The steps, their runner and the exports that the window, the command and Python share."""
