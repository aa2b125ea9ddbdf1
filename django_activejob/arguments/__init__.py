"""Values to JSON and back, in ActiveJob's format."""
from django_activejob.arguments import classes, scalars, times  # noqa: F401 (adds their types)
