"""Exchange tracks with other programs, in the Cell Tracking Challenge's layout and as GEFF."""
