"""Work out a click or a stroke of proofreading as an edit, and find the likeliest errors."""
