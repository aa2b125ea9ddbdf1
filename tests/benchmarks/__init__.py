"""Programs that measure. Importing this sets Django up for them."""
import os

import django
from django.apps import apps

if not apps.ready:  # In a worker, a second set-up would silence its log.
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
