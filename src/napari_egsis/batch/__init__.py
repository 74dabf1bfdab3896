"""Many cases at once: runs, studies, reports and blind comparisons."""
