"""Find spots and foci that look like a few dabbed ones."""
