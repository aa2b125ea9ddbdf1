"""Groups of jobs, with jobs to follow once they have ended."""
