"""The main process of ``runjobs``. It runs no job, and looks after the processes that do."""
