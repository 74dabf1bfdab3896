"""The Lineage dock: the family trees of a time-lapse's tracks."""
