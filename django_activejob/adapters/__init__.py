"""The backends. These names can be imported and constructed in settings.py."""
from django_activejob.adapters.async_.adapter import AsyncAdapter
from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.celery.adapter import CeleryAdapter
from django_activejob.adapters.database.adapter import DatabaseAdapter
from django_activejob.adapters.inline import InlineAdapter
from django_activejob.adapters.rq.adapter import RQAdapter
from django_activejob.adapters.sidekiq.adapter import SidekiqAdapter
from django_activejob.adapters.test import TestAdapter
from django_activejob.core.adapter_lookup import get_adapter

__all__ = [
    "AsyncAdapter",
    "BrokerAdapter",
    "CeleryAdapter",
    "DatabaseAdapter",
    "InlineAdapter",
    "RQAdapter",
    "SidekiqAdapter",
    "TestAdapter",
    "get_adapter",
]
