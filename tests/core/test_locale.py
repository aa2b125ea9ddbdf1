"""Each job gets the language and zone of its own caller, whatever came before it."""
import asyncio
from datetime import timedelta
from datetime import timezone as fixed
from zoneinfo import ZoneInfo

from django.utils import timezone, translation
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from django_activejob import ApplicationJob
from django_activejob.core import execution
from tests.sample.jobs import Noop

LANGUAGES = st.sampled_from(["de", "fr", "en-us"])
ZONES = st.sampled_from([ZoneInfo("Asia/Tokyo"), ZoneInfo("UTC"), fixed(timedelta(hours=9))])
LOCALES = st.tuples(LANGUAGES, ZONES)


def current():
    return translation.get_language(), str(timezone.get_current_timezone())


class Meddles(ApplicationJob):
    def perform(self, language, zone_name):
        found = current()
        if language:
            translation.activate(language)
        if zone_name:
            timezone.activate(zone_name)
        return found


@hypothesis_settings(max_examples=40)
@given(
    st.lists(
        st.tuples(LOCALES, st.none() | LANGUAGES, st.sampled_from([None, "Asia/Tokyo"])), max_size=8
    )
)
def test_what_one_job_activates_never_reaches_the_next(plan):
    payloads = []
    for (language, zone), *meddling in plan:
        with translation.override(language), timezone.override(zone):
            payloads.append(Meddles(*meddling).serialize())

    with translation.override(None), timezone.override(None):
        found = [execution.run(ApplicationJob.deserialize(each)).result for each in payloads]

    assert found == [(language, str(zone)) for (language, zone), *_ in plan]


def test_tasks_on_one_thread_each_give_their_own_language(adapter):
    async def enqueue_in(language):
        translation.activate(language)
        await asyncio.sleep(0)
        jobs = Noop.perform_later(), await Noop.aperform_later()
        return [job.serialize()["locale"] for job in jobs]

    async def both():
        return await asyncio.gather(enqueue_in("de"), enqueue_in("fr"))

    with translation.override("es"):
        assert asyncio.run(both()) == [["de", "de"], ["fr", "fr"]]


def test_with_none_active_a_job_follows_the_settings(settings):
    translation.deactivate()
    timezone.deactivate()
    before = Noop().serialize()

    settings.LANGUAGE_CODE, settings.TIME_ZONE = "de", "Asia/Tokyo"

    after = Noop().serialize()
    assert (before["locale"], before["timezone"]) == ("en-us", "Europe/Berlin")
    assert (after["locale"], after["timezone"]) == ("de", "Asia/Tokyo")
