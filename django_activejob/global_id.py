"""Name a model instance with a URI, and find it again.

>>> uri = to_global_id(order)  # "gid://django/shop.Order/42"
>>> locate(uri) == order
True
"""
from django_activejob.arguments.global_id import to_global_id
from django_activejob.arguments.records import locate

__all__ = ["locate", "to_global_id"]
