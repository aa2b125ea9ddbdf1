"""A project of its own, outside the checkout."""
import sys

from django.core.management import call_command

from tests.support.processes import Process


class NewSite:
    """What ``startproject`` makes, with an app named shop."""

    def __init__(self, folder, python=sys.executable, **env):
        self._folder, self._python, self._env = folder, python, env
        call_command("startproject", "mysite", folder)
        (folder / "shop").mkdir()
        self.write("shop/__init__.py", "")
        self.write("mysite/settings.py", "INSTALLED_APPS += ['shop']\n")

    def write(self, path, text):
        with open(self._folder / path, "a") as file:
            file.write(text)

    def manage(self, *arguments, **options):
        return self.run("manage.py", *arguments, **options)

    def run(self, *arguments, settings="mysite.settings", exit_code=0):
        env = {"DJANGO_SETTINGS_MODULE": settings, **self._env}
        with Process([self._python, *arguments], env, cwd=self._folder) as process:
            assert process.wait() == exit_code, process.output
            return process.output
