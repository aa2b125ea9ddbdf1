"""For the loop that needs no queue."""


def enqueue(number):
    pass
