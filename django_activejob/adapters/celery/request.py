"""What a Celery worker does with one of our messages when its task has not returned."""
from celery.worker.request import Request


class RequeuingRequest(Request):
    def reject(self, requeue: bool = False) -> None:
        """Celery would drop a job that the project's hard time limit has killed."""
        super().reject(requeue=True)
