"""One run of a delivered job, in ``runjobs`` or in any other consumer."""
