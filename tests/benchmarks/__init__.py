"""Programs that measure. Importing this sets Django up for them."""
import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
