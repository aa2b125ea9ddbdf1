"""The helpers in a project of its own, under each way of running its tests."""
import pytest
from django.test import SimpleTestCase

from django_activejob.testing import JobTestMixin
from tests.support.new_site import NewSite

JOBS = """
from django_activejob import ApplicationJob

class Rename(ApplicationJob):
    queue_adapter = "inline"

    def perform(self, group):
        group.name += "!"
        group.save()
"""
CASES = """
from django.contrib.auth.models import Group
from django.db import transaction
from django.test import TestCase, TransactionTestCase
from django_activejob.testing import JobTestMixin
from shop.jobs import Rename

class Shared(JobTestMixin):
    def setUp(self):
        self.group = Group.objects.create(name="a")

    def test_commit_and_rollback(self):
        for rolls_back in (False, True):
            with transaction.atomic():
                Rename.perform_later(self.group)
                transaction.set_rollback(rolls_back)
        self.jobs.assert_enqueued(Rename, args=[self.group], count=1)
        assert self.jobs.drain() == 1 and Group.objects.filter(name="a!").exists()
        Rename.perform_later(self.group)

    test_starts_empty = test_commit_and_rollback

class InATransaction(Shared, TestCase):
    @classmethod
    def setUpTestData(cls):
        Rename.perform_later(Group.objects.create(name="b"))
        assert Group.objects.get().name == "b"

class Committing(Shared, TransactionTestCase):
    def test_fails(self):
        with self.subTest():
            self.jobs.assert_enqueued(Rename)

class Without(TestCase):
    def test_has_the_classes_own_adapter(self):
        Rename.perform_later(Group.objects.create(name="c"))
        assert Group.objects.get().name == "c!"
"""
FUNCTION = """
def test_with_the_fixture(jobs, db):
    Rename.perform_later(Group.objects.create(name="d"))
    assert jobs.drain() == 1 and Group.objects.get().name == "d!"
"""
FAILURE = "Expected a shop.jobs.Rename to be enqueued, and found none."
PYTEST = ["-m", "pytest", "-p", "pytest_activejob"]


@pytest.fixture
def site(tmp_path):
    site = NewSite(tmp_path)
    site.write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
    site.write("shop/jobs.py", JOBS)
    site.write("shop/test_jobs.py", CASES + FUNCTION)
    return site


def test_manage_py_test_in_parallel(site):
    output = site.manage("test", "--parallel=2", exit_code=1)

    assert "Ran 6 tests" in output and "FAILED (failures=1)" in output and FAILURE in output


def test_pytest_django(site):
    output = site.run(*PYTEST, "--tb=short", exit_code=1)

    assert "1 failed, 6 passed" in output and FAILURE in output
    assert "expectations.py" not in output


def test_the_plugin_does_no_harm_without_a_django_project(site):
    site.write(
        "test_plain.py",
        "import sys\n"
        "def test_plain(): assert not {'django', 'django_activejob'} & set(sys.modules)\n"
        "def test_asks(jobs): pass\n",
    )

    output = site.run(*PYTEST, "-p", "no:django", "test_plain.py", settings="", exit_code=1)

    assert "1 passed, 1 error" in output and "Install pytest-django" in output


def test_the_mixin_in_the_wrong_place_says_so():
    with pytest.raises(TypeError, match=r"class Late\(JobTestMixin, TestCase\)"):

        class Late(SimpleTestCase, JobTestMixin):
            pass
