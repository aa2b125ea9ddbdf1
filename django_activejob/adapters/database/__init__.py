"""The queue whose jobs are the rows of the job table."""
