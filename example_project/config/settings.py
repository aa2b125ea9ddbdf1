"""Stock Django settings, for this machine only. The jobs need just the one installed app."""
import os
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent

SECRET_KEY = "only-for-the-demo"
DEBUG = True
ROOT_URLCONF = "config.urls"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_activejob",
    "shop",
]

MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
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

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ.get("SHOP_DATABASE", BASE_DIR / "db.sqlite3"),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TIME_ZONE = "UTC"
USE_TZ = True
STATIC_URL = "/static/"
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"

# The jobs are the same on each: database, rq, sidekiq, celery or async.
QUEUE_ADAPTER = os.environ.get("QUEUE_ADAPTER", "").strip().lower() or "database"
REDIS_URL = os.environ.get("REDIS_URL", "redis://localhost:6379/0")

if QUEUE_ADAPTER == "rq":
    INSTALLED_APPS += ["django_rq"]
    RQ_QUEUES = {"default": {"URL": REDIS_URL}, "mail": {"URL": REDIS_URL}}
elif QUEUE_ADAPTER == "sidekiq":
    ACTIVEJOB = {"REDIS_URL": REDIS_URL}
elif QUEUE_ADAPTER == "celery":
    import config.celery  # noqa: F401 (defines the app)

    CELERY_BROKER_URL = REDIS_URL

# The shop serves its own make-believe carrier.
SHOP_ADDRESS = f"127.0.0.1:{os.environ.get('PORT', 8000)}"
CARRIER_URL = f"http://{SHOP_ADDRESS}/carrier/bookings/"
