"""The examples in the README and the manual work."""
import re
import shlex
import sys
from types import ModuleType

import pytest
from django.core import checks
from django.core.management import get_commands, load_command_class

from tests.sample.models import Order
from tests.support.processes import ROOT, Process

PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_takes_a_new_project_to_its_first_job(tmp_path):
    def run(*arguments):
        env = {"DJANGO_SETTINGS_MODULE": "mysite.settings" * (arguments[0] == "manage.py")}
        with Process([sys.executable, *arguments], env, cwd=tmp_path) as process:
            return process.succeed()

    settings, job, enqueue = blocks(ROOT / "README.md", "python")
    migrate, worker = (
        line.split()[1:] for line in blocks(ROOT / "README.md", "console")[0].splitlines()
    )
    run("-m", "django", "startproject", "mysite", ".")
    run("manage.py", "startapp", "shop")
    with open(tmp_path / "mysite" / "settings.py", "a") as file:
        file.write(f"{settings}INSTALLED_APPS += ['shop']\n")
    (tmp_path / "shop" / "jobs.py").write_text(job)

    run(*migrate)
    run("manage.py", "shell", "-c", enqueue)
    output = run(*worker, "--burst")

    assert "Hello, ada!" in output and "Still there" not in output


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_each_pages_python_runs(project, page, monkeypatch, settings):
    module = ModuleType(f"tests.sample.{page.stem}_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    vars(module).update(Order=Order, order=Order.objects.create(name="tea"))

    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), vars(module))

    for name in {"QUEUE_ADAPTER", "ACTIVEJOB"} & set(vars(module)):
        setattr(settings, name, getattr(module, name))
    assert checks.run_checks(tags=["activejob"]) == []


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
    for path, anchor in re.findall(r"\]\(([\w./]+)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower().replace("`", "")
