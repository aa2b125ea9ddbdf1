"""``runjobs``: a supervisor, and processes in which a clerk feeds jobs to runners."""
