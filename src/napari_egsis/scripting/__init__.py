"""Projects for Python, with the edits and exports of the window."""
