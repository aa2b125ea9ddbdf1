"""The ``jobs`` fixture.

pytest loads this in every project in the environment, so it lives outside the package, and
imports neither that nor Django until a test asks for the fixture.
"""
from typing import TYPE_CHECKING, Iterator

import pytest

if TYPE_CHECKING:
    from django_activejob.testing import Jobs


@pytest.fixture
def jobs() -> Iterator["Jobs"]:
    """Records the jobs that the test enqueues, and runs them when it asks."""
    from django.apps import apps

    if not apps.ready:
        pytest.fail(
            "The jobs fixture needs a Django project. "
            "Install pytest-django, and set DJANGO_SETTINGS_MODULE.",
            pytrace=False,
        )
    from django_activejob.testing import Jobs

    with Jobs().recording() as recorded:
        yield recorded
