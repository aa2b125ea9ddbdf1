"""An entry is always on its list or with a worker, whatever Redis refuses."""
import pytest

from django_activejob import perform_all_later
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.errors import BrokerUnavailable
from tests.sample.jobs import Noop


@pytest.fixture
def holdings(redis_project):
    perform_all_later(map(Noop, range(5)))
    return Backend(["*"]).brokers[0].holdings


def list_of(project, queue):
    return f"{'rq:' if project.settings['QUEUE_ADAPTER'] == 'rq' else ''}queue:{queue}"


def test_what_was_popped_before_an_error_is_held(redis_project, holdings):
    redis_project.redis.set(list_of(redis_project, "other"), "no list")

    with pytest.raises(BrokerUnavailable, match="WRONGTYPE"):
        holdings.take(1, ["default", "other"], 10)

    assert redis_project.redis.hlen(*redis_project.redis.keys("activejob:*:held:1")) == 5
    assert redis_project.redis.smembers(*redis_project.redis.keys("*:holders:default")) == {b"1"}


def test_a_full_redis_takes_entries_back(redis_project, holdings):
    redis_project.redis.config_set("maxmemory", 1)
    tickets = [entry.ticket for entry in holdings.take(1, ["default"], 10)]

    assert holdings.give_back(1, tickets) == 5
    assert redis_project.redis.llen(list_of(redis_project, "default")) == 5
