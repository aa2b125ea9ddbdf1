"""The actions of ``manage.py jobs``, each with its options and its output."""
from django_activejob.management.actions.base import Action
from django_activejob.management.actions.cancel import Cancel
from django_activejob.management.actions.enqueue import Enqueue
from django_activejob.management.actions.health import Health
from django_activejob.management.actions.list_jobs import ListJobs
from django_activejob.management.actions.pause_resume import Pause, Resume
from django_activejob.management.actions.retry_discard import Discard, Resend, Retry
from django_activejob.management.actions.schedules import Schedules
from django_activejob.management.actions.show import Show
from django_activejob.management.actions.status import Status

ACTIONS: dict[str, type[Action]] = {
    "status": Status,
    "health": Health,
    "list": ListJobs,
    "show": Show,
    "retry": Retry,
    "resend": Resend,
    "discard": Discard,
    "cancel": Cancel,
    "pause": Pause,
    "resume": Resume,
    "schedules": Schedules,
    "enqueue": Enqueue,
}
