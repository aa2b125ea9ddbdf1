import threading

from django.utils.log import AdminEmailHandler


class MailsFromAnotherThread(AdminEmailHandler):
    """As behind a QueueHandler, where nothing shows which job has logged."""

    def emit(self, record):
        (thread := threading.Thread(target=super().emit, args=[record])).start()
        thread.join()
