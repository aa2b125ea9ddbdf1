import procrastinate
from procrastinate.contrib.django import connector_params

from arena import work

app = procrastinate.App(connector=procrastinate.AiopgConnector(**connector_params()))
# Enqueueing through this connector needs no event loop, and is the faster.
client = procrastinate.App(connector=procrastinate.Psycopg2Connector(**connector_params()))


def task(number):
    work.perform(number)


app.task(task, name="task")
deferrable = client.task(task, name="task")


def prepare():
    client.open().schema_manager.apply_schema()


def enqueue(number):
    if client.connector._pool is None:
        client.open()
    deferrable.defer(number=number)
