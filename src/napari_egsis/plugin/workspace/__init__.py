"""A viewer's project, which its docks share and which outlasts them. None of it imports Qt."""
