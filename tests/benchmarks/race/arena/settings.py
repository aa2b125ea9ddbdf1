import json
import os

SECRET_KEY = "arena"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
USE_TZ = True

globals().update(json.loads(os.environ["ARENA_SETTINGS"]))

if "mysql" in globals()["DATABASES"]["default"]["ENGINE"]:
    import pymysql

    pymysql.install_as_MySQLdb()
