"""The job of teaching one classifier on some images, and applying it to all."""
