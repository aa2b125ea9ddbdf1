"""The backends. These names can be imported and constructed in settings.py."""
from django_activejob.adapters.database.adapter import DatabaseAdapter
from django_activejob.adapters.inline import InlineAdapter
from django_activejob.adapters.test import TestAdapter
from django_activejob.core.adapter_lookup import get_adapter

__all__ = ["DatabaseAdapter", "InlineAdapter", "TestAdapter", "get_adapter"]
