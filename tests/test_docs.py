"""The examples in the README and the manual work."""
import re
import shlex
import sys
from importlib.util import find_spec
from types import ModuleType

import pytest
from django.core import checks
from django.core.management import get_commands, load_command_class

from tests.sample.models import Order
from tests.support.new_site import NewSite
from tests.support.pages import blocks
from tests.support.processes import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))
PAGES_OF_JOBS = {"rq": "from-django-rq", "sidekiq": "sidekiq", "celery": "from-celery"}
NEED_A_PROJECT_OF_THEIR_OWN = (*PAGES_OF_JOBS, *PAGES_OF_JOBS.values(), "own-adapter", "testing")
CELERY_APP = """
from celery import Celery
app = Celery("mysite")
app.config_from_object("django.conf:settings", namespace="CELERY")
"""


def test_the_readme_takes_a_new_project_to_its_first_job(tmp_path):
    settings, job, enqueue = blocks(ROOT / "README.md", "python")
    migrate, worker = (
        line.split()[2:] for line in blocks(ROOT / "README.md", "console")[0].splitlines()
    )
    site = NewSite(tmp_path)
    site.write("mysite/settings.py", settings)
    site.write("shop/jobs.py", job)

    site.manage(*migrate)
    site.manage("shell", "-c", enqueue)
    output = site.manage(*worker, "--burst")

    assert "Hello, ada!" in output and "Still there" not in output


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and p.stem not in NEED_A_PROJECT_OF_THEIR_OWN],
    ids=lambda page: page.name,
)
def test_each_pages_python_runs(project, page, monkeypatch, settings):
    module = ModuleType(f"tests.sample.{page.stem}_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    vars(module).update(Order=Order, order=Order.objects.create(name="tea"))

    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), vars(module))

    for name in {"QUEUE_ADAPTER", "ACTIVEJOB", "EMAIL_BACKEND"} & set(vars(module)):
        setattr(settings, name, getattr(module, name))
    assert checks.run_checks(tags=["activejob"]) == []


@pytest.mark.parametrize("adapter_name", ["rq", "sidekiq", "celery"])
def test_each_brokers_page_takes_a_new_project_to_a_job(tmp_path, redis_server, adapter_name):
    settings = blocks(ROOT / "docs" / f"{adapter_name}.md", "python")[0]
    jobs = blocks(ROOT / "docs" / f"{PAGES_OF_JOBS[adapter_name]}.md", "python")[-1]
    classes, _, calls = jobs.rpartition("\n\n\n")
    site = NewSite(tmp_path, REDIS_URL=redis_server.url)
    site.write("mysite/settings.py", f"INSTALLED_APPS += ['django_activejob']\n{settings}")
    site.write("shop/jobs.py", f"from django.contrib.auth.models import Group as Order\n{classes}")
    if adapter_name == "celery":
        site.write("mysite/__init__.py", CELERY_APP)
    site.manage("migrate")

    order = "order = Order.objects.create(name='tea')"
    site.manage("shell", "-c", f"from shop.jobs import *\n{order}\n{calls}")
    output = site.manage("runjobs", "--burst", "--processes=1")

    runs = re.findall(r"\btea( 5)?$", output, re.MULTILINE)
    assert len(runs) == 1 + calls.count(".delay(") and "activejob.W" not in output


def test_the_adapter_in_the_manual_passes_the_contract(tmp_path, redis_server):
    adapter, tests = blocks(ROOT / "docs" / "own-adapter.md", "python")
    site = NewSite(tmp_path, REDIS_URL=redis_server.url)
    site.write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
    site.write("mysite/settings.py", "DATABASES['default']['TEST'] = {'NAME': 'test.db'}\n")
    site.write("shop/adapters.py", adapter)
    site.write("shop/tests.py", tests)

    assert "Ran 6 tests" in site.manage("test")


def test_the_tests_in_the_manual_pass_and_fail_as_it_says(tmp_path):
    page, site = ROOT / "docs/testing.md", NewSite(tmp_path)
    site.write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
    for block in blocks(page, "python"):
        site.write(block.split()[1], block)
    site.write(
        "shop/test_welcome.py",
        "def test_fails(jobs, django_user_model):\n"
        "    ada, bob = map(django_user_model.objects.create_user, ['ada', 'bob'])\n"
        "    Welcome.perform_later(ada, greeting='Hi')\n"
        "    jobs.assert_enqueued(Welcome, args=[bob])\n",
    )

    output = site.run("-m", "pytest", "-p", "pytest_activejob", exit_code=1)

    assert "1 failed, 2 passed" in output
    assert all(line in output for line in blocks(page, "text")[0].splitlines())


def command_lines(page):
    for block in blocks(page, "console"):
        yield from block.splitlines()
    for block in blocks(page, "ini") + blocks(page, "yaml"):
        yield from re.findall(r"python manage\.py .*", re.sub(r'[]",]', "", block))


@pytest.mark.parametrize("line", [line for page in PAGES for line in command_lines(page)])
def test_each_command_line_is_accepted(line):
    python, script, name, *arguments = shlex.split(line)

    parser = load_command_class(get_commands()[name], name).create_parser(script, name)

    assert parser.parse_known_args(arguments)[1] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in re.sub(
                "[`,']", "", target.read_text().lower()
            )


@pytest.mark.parametrize("name", ["architecture", "internals"])
def test_each_module_on_the_map_of_the_code_exists(name):
    paths = re.findall(r"`(\w+/[\w/]*)`", (ROOT / f"docs/{name}.md").read_text())

    assert (
        paths
        and [
            p for p in paths if not find_spec(f"django_activejob/{p}".strip("/").replace("/", "."))
        ]
        == []
    )
