"""What an outage says of itself, when threads share a broker."""
import threading

import pytest

from django_activejob.adapters.sending.circuit_breaker import CircuitBreaker
from django_activejob.core.events import logger
from django_activejob.errors import BrokerUnavailable


def test_a_failure_keeps_its_reason_although_another_thread_succeeds_meanwhile(monkeypatch):
    def slow_request():
        has_begun.set()
        may_end.wait(30)

    def let_it_succeed(record):
        if record.msg.startswith("Waiting"):
            may_end.set()
            other.join()
        return True

    breaker, has_begun, may_end = CircuitBreaker("The broker"), threading.Event(), threading.Event()
    (other := threading.Thread(target=breaker.call, args=[slow_request])).start()
    has_begun.wait(30)
    monkeypatch.setattr(logger, "filters", [let_it_succeed])

    with pytest.raises(BrokerUnavailable, match="cannot be used: ZeroDivisionError"):
        breaker.call(lambda: 1 / 0)
