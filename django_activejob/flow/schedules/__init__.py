"""Jobs that are enqueued at set times."""
