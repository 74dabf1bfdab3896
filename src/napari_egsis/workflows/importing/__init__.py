"""Import outlines, masks and lineages as the objects of a project's images."""
