from huey.contrib import djhuey

from arena import work


@ (djhuey.db_task if work.perform is work.load_and_save else djhuey.task)()
def enqueue(number):
    work.perform(number)
