"""Schedules, limits, throttles, unique jobs, batches and resumable jobs."""
