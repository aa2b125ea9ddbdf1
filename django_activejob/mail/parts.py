"""A mail's attachments and alternatives, as a job's arguments."""
from email import message_from_bytes
from email.message import Message
from email.mime.base import MIMEBase
from email.policy import compat32
from typing import Any

from django.core.mail import EmailMessage
from django.core.mail.message import MIMEMixin

from django_activejob.arguments.serializer import ArgumentSerializer


class Part(MIMEMixin, MIMEBase):  # type: ignore[misc]
    """What the parser builds, since Django attaches only a ``MIMEBase`` as it is."""

    def __init__(self, policy: Any = compat32) -> None:
        Message.__init__(self, policy)


class PartSerializer(ArgumentSerializer):
    type = Part
    name = "django_activejob.mail.Part"

    def serialize(self, part: Part) -> bytes:
        return part.as_bytes()

    def deserialize(self, data: bytes) -> Part:
        return parse(data)


def parse(data: bytes) -> Any:
    return message_from_bytes(data, Part)


def able_to_travel(value: Any) -> Any:
    """For a MIME part, or a tuple whose content may be a buffer or a whole message."""
    if isinstance(value, (tuple, list)):
        return tuple(map(able_to_travel, value))
    if isinstance(value, EmailMessage):
        value = value.message()
    if isinstance(value, Message):
        return parse(Part.as_bytes(value))  # type: ignore[arg-type]
    return bytes(value) if isinstance(value, (bytearray, memoryview)) else value
