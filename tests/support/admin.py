"""The admin, as a browser with no JavaScript meets it."""
import re
from html import unescape

from django.contrib.auth.models import Permission, User
from django.test import Client

MARKUP = "<img src=x onerror=alert(1)>"
LIST = "/admin/activejob/jobrecord/"
OVERVIEW, FAILURES, BATCHES, SCHEDULES, QUEUES, WORKERS, CLASSES, HISTORY = SUMMARIES = [
    f"{LIST}{name}/"
    for name in "overview failures batches schedules queues workers classes history".split()
]


def logged_in(*codenames, **flags):
    user = User.objects.create(username=f"user {User.objects.count()}", is_staff=True, **flags)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client = Client()
    client.force_login(user)
    return client


def superuser():
    return logged_in(is_superuser=True)


def page_url(job):
    return f"{LIST}{job.job_id}/change/"


def html(response):
    assert response.status_code == 200
    return response.content.decode()


def text(response):
    """What the page says, in one line."""
    return " ".join(unescape(re.sub("<[^>]*>", " ", html(response))).split())


def listed(client, **query):
    return [record.job_id for record in client.get(LIST, query).context["records"]]


def confirm(client, question):
    """Press the button of the page that asks."""
    form = html(question).partition("activejob-confirm")[2]
    fields = {"confirmed": ["yes"]}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form):
        fields.setdefault(name, []).append(unescape(value))
    return client.post(question.wsgi_request.get_full_path(), fields, follow=True)


def act(client, action, *jobs):
    fields = {"action": action, "job": [job.job_id for job in jobs], "confirmed": "yes"}
    return client.post(LIST, fields, follow=True)
