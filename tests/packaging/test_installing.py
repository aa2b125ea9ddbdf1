"""Each way of installing gives a whole package, in an environment that has nothing else."""
import shutil
import subprocess
import sys

import pytest

from tests.support.new_site import NewSite
from tests.support.pages import blocks
from tests.support.processes import ROOT

CELERY_APP = "import celery\napp = celery.Celery('mysite', broker='{url}')\n"
SETTINGS = """
STATIC_ROOT = BASE_DIR / "static"
ALLOWED_HOSTS = ["testserver"]
ACTIVEJOB = {{"REDIS_URL": "{url}"}}
RQ_QUEUES = {{name: {{"URL": "{url}"}} for name in ("default", "mail")}}
"""
OPEN_THE_ADMIN = """
from django.contrib.auth.models import User
from django.test import Client
(client := Client()).force_login(User.objects.create_superuser("root"))
print(client.get("/admin/activejob/jobrecord/").content.decode())
"""
USE_THE_FIXTURE = """
import django
django.setup()
from shop.jobs import Welcome

def test_welcome(jobs):
    Welcome.perform_later(None)
    jobs.assert_enqueued(Welcome)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def files_in(package):
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in found if path.is_file()}


def requirement_for(way, folder):
    """From a copy, since building leaves files behind."""
    source = folder / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    if way == "git_url":
        for step in (["init"], ["add", "."], ["commit", "--message=All"]):
            run("git", "-c", "user.name=Test", "-c", "user.email=t@example.com", *step, cwd=source)
        return f"git+{source.as_uri()}"
    run(sys.executable, "-m", "build", f"--{way}", cwd=source)
    return next((source / "dist").iterdir()).as_uri()


@pytest.mark.parametrize(
    "way, extra", [("wheel", "sidekiq"), ("sdist", "rq"), ("git_url", "celery")]
)
def test_a_new_project_runs_the_readmes_job(tmp_path, redis_server, way, extra):
    run(sys.executable, "-m", "venv", env := tmp_path / "env")
    pip, url = [env / "bin/pip", "install", "--no-compile"], requirement_for(way, tmp_path)
    run(*pip, f"django-activejob @ {url}")
    settings, job, enqueue = blocks(ROOT / "README.md", "python")
    (folder := tmp_path / "site").mkdir()
    site = NewSite(folder, env / "bin/python", PYTHONPATH="")
    site.write("mysite/settings.py", settings + SETTINGS.format(url=redis_server.url))
    site.write("shop/jobs.py", job)

    site.manage("migrate")
    site.manage("shell", "-c", enqueue)
    site.manage("collectstatic", "--no-input")

    assert files_in(next(env.glob("lib/*/*/django_activejob"))) == files_in(
        ROOT / "django_activejob"
    )
    assert "Hello, ada!" in site.manage("runjobs", "--burst")
    assert "shop.jobs.Welcome" in site.manage("shell", "-c", OPEN_THE_ADMIN)
    assert (folder / "static/activejob/admin.css").exists()

    site.write("mysite/settings.py", f"QUEUE_ADAPTER = '{extra}'\n")
    assert f"django-activejob[{extra}]" in site.manage("check", exit_code=1)
    run(*pip, f"django-activejob[{extra}] @ {url}", "pytest<7.2", "redis<4.4")
    if extra == "celery":
        site.write("mysite/__init__.py", CELERY_APP.format(url=redis_server.url))
    site.manage("shell", "-c", enqueue.replace("ada", "bob"))
    site.write("test_welcome.py", USE_THE_FIXTURE)

    assert "Hello, bob!" in site.manage("runjobs", "--burst")
    assert "1 passed" in site.run("-m", "pytest", "test_welcome.py")
