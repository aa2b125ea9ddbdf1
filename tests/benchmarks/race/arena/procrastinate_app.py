"""procrastinate's command leaves it to the project to set Django up."""
import django

django.setup()

from arena.queues.procrastinate import app  # noqa: E402, F401
