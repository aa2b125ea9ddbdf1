"""Help for tests."""
from django_activejob.testing.contract import AdapterContract

__all__ = ["AdapterContract"]
