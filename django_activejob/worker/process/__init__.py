"""What runs in each process that a supervisor starts."""
