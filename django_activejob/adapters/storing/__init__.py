"""Writing what a run came to."""
