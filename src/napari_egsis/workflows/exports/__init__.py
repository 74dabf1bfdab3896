"""Tables, outlines and label files of a project's objects."""
