from celery import Celery

from arena import work

app = Celery("arena")
app.config_from_object("django.conf:settings", namespace="CELERY")


@app.task(ignore_result=True)
def task(number):
    work.perform(number)


enqueue = task.delay
