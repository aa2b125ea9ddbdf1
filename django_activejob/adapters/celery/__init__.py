"""One task on the project's Celery app."""
