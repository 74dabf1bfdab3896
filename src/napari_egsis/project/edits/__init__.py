"""Every change to an annotation, as a function that takes one and returns another."""
