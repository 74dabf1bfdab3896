"""Link the objects of a time-lapse into tracks and divisions, over the whole sequence."""
