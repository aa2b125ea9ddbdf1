import pytest

from tests.support.smtp import MailServer

QUEUED = "django_activejob.mail.EmailBackend"


@pytest.fixture
def smtp_server(settings):
    """Mail is queued, and then goes to this server.

    List it before a project, which also sets settings.
    """
    with MailServer() as server:
        server.settings = {"EMAIL_BACKEND": QUEUED, "EMAIL_HOST": "127.0.0.1"}
        server.settings["EMAIL_PORT"] = server.port
        for name, value in server.settings.items():
            setattr(settings, name, value)
        yield server
