from django_q.brokers import get_broker
from django_q.tasks import async_task

from arena import work

broker = get_broker()


def task(number):
    work.perform(number)


def enqueue(number):
    async_task(task, number, broker=broker)
