"""Run many cases on workers, and resume a run that was interrupted."""
