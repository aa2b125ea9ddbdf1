"""A module whose job exists for a while before it has its rule."""
import hashlib

from django_activejob import ApplicationJob, discard_on


def takes_a_while(cls):
    hashlib.pbkdf2_hmac("sha256", b"", b"", 200_000)
    return cls


@discard_on(RuntimeError)
@takes_a_while
class Declines(ApplicationJob):
    def perform(self):
        raise RuntimeError
