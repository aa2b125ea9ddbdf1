"""A real SMTP server on a loopback port, which answers as a test tells it to."""
from aiosmtpd.controller import Controller

from tests.support.servers import free_port


class MailServer:
    def __init__(self):
        self.port = free_port()
        self.received, self.refused = [], []
        self.replies = []  # To the next messages, in place of accepting them.
        self.replies_by_recipient = {}
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if replies := self.replies_by_recipient.get(address):
            return replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.replies:
            self.refused.append(envelope)
            return self.replies.pop(0)
        self.received.append(envelope)
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()
