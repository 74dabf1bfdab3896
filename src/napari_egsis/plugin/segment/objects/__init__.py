"""Objects in the Segment dock: finding them live, and proofreading them."""
