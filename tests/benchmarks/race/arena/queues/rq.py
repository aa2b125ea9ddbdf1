import django_rq

from arena import work

queue = django_rq.get_queue()


def task(number):
    work.perform(number)


def enqueue(number):
    queue.enqueue(task, number, result_ttl=0)


def enqueue_all(numbers):
    for start in range(0, len(numbers), 1000):
        batch = numbers[start : start + 1000]
        queue.enqueue_many([queue.prepare_data(task, [number], result_ttl=0) for number in batch])
