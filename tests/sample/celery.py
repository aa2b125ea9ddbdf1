from celery import Celery

from tests.support import ledger

app = Celery("sample")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@app.task
def native(text):
    ledger.write(text)
