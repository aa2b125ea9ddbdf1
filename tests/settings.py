"""Settings for the tests, and for the processes that they start."""
import atexit
import gc
import json
import os

import django
import pymysql

pymysql.install_as_MySQLdb()
atexit.register(gc.freeze)  # Saves each of hundreds of processes a last collection.
if "PYTEST_CURRENT_TEST" in os.environ:  # And most of those at its start. Benchmarks keep them.
    gc.set_threshold(30_000)

SECRET_KEY = "tests"
ROOT_URLCONF = "tests.sample.urls"
STATIC_URL = "/static/"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TIME_ZONE = "Europe/Berlin"
USE_TZ = True
if django.VERSION < (4, 0):  # From then on it is the default.
    USE_L10N = True

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django_activejob",
    "tests.sample",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# The fixtures point these at real databases.
DATABASES = {
    alias: {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    for alias in ("default", "other")
}

globals().update(json.loads(os.environ.get("TEST_SETTINGS", "{}")))
