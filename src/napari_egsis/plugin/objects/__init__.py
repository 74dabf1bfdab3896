"""The Objects dock: a table with a row per object."""
