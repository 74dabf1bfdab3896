"""How objects come into an annotation: found by a run, kept, or imported."""
