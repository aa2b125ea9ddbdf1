"""It imports no model, so that an app may use it as it starts."""
from django.db import connections

_STATEMENTS = {"postgresql": "SELECT pg_backend_pid()", "mysql": "SELECT CONNECTION_ID()"}


def session_id(alias="default"):
    with connections[alias].cursor() as cursor:
        cursor.execute(_STATEMENTS[connections[alias].vendor])
        return cursor.fetchone()[0]
