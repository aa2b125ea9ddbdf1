import dramatiq

from arena import work


@dramatiq.actor
def task(number):
    work.perform(number)


enqueue = task.send
