"""A mail as a job's argument."""
import copy
import inspect
from typing import Any, Iterable, Iterator

from django.conf import settings
from django.core.mail import EmailMessage, EmailMultiAlternatives
from django.core.mail.message import sanitize_address

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.arguments.serializer import ArgumentSerializer
from django_activejob.errors import SerializationError
from django_activejob.mail import parts

_ADDRESSES = ("from_email", "to", "cc", "bcc", "reply_to")
_SHOWN = (*_ADDRESSES, "envelope")
# Stored mails have these by their places, so the order has to stay.
_HIDDEN = (
    *("subject", "body", "extra_headers", "alternatives", "attachments"),
    *("stamps", "rendered", "backend_options", "connection"),
)
_STAMPS = ("Date", "Message-ID")


class QueuedMessage(EmailMultiAlternatives):
    """It has the original's attributes, which some backends read, and renders as that did."""

    envelope: list[str]
    backend_options: dict[str, Any]
    stamps: list[tuple[str, str]]  # Fixed at the call, so that a repeat is the same message.
    rendered: bytes | None  # Where the original's class may have its own way to render.

    @classmethod
    def copy_of(cls, original: EmailMessage, backend_options: dict[str, Any]) -> "QueuedMessage":
        """Raises for a bad header or address, as sending it over SMTP would."""
        mime, encoding = original.message(), original.encoding or settings.DEFAULT_CHARSET
        for address in (original.from_email, *original.recipients()):
            sanitize_address(address, encoding)
        queued = cls()
        vars(queued).update(_own_attributes_of(original))
        for name in (*_ADDRESSES, "subject", "body"):
            setattr(queued, name, getattr(original, name))
        queued.extra_headers = {name: str(each) for name, each in original.extra_headers.items()}
        queued.alternatives = list(map(parts.able_to_travel, getattr(original, "alternatives", [])))
        queued.attachments = list(map(parts.able_to_travel, original.attachments))
        queued.envelope, queued.backend_options = original.recipients(), backend_options
        queued.stamps = [(name, mime[name]) for name in _STAMPS]
        is_djangos = type(original) in (EmailMessage, EmailMultiAlternatives)
        queued.rendered = None if is_djangos else mime.as_bytes()
        return queued

    def __repr__(self) -> str:
        return f"<Mail to {', '.join(map(str, self.envelope))}>"

    def only_for(self, recipients: Iterable[str]) -> "QueuedMessage":
        """The headers still name them all."""
        narrowed = copy.copy(self)
        narrowed.envelope = list(recipients)
        return narrowed

    def recipients(self) -> list[str]:
        return self.envelope

    def message(self) -> Any:
        if self.rendered is not None:
            return parts.parse(self.rendered)
        mime = super().message()
        for name, value in self.stamps:
            mime.replace_header(name, value)
        return mime


class QueuedMessageSerializer(ArgumentSerializer):
    """All but the addresses goes under a key that has it masked wherever a job is shown."""

    type = QueuedMessage
    name = "django_activejob.mail.QueuedMessage"

    def serialize(self, message: QueuedMessage) -> dict[str, Any]:
        fields = dict(vars(message))
        shown = {name: fields.pop(name) for name in _SHOWN}
        # Without their names, which would be taken for secrets too, and cut from error messages.
        return {**shown, "secret_content": [*map(fields.pop, _HIDDEN), fields]}

    def deserialize(self, data: dict[str, Any]) -> QueuedMessage:
        *hidden, others = data.pop("secret_content")
        message = QueuedMessage()
        vars(message).update(zip(_HIDDEN, hidden), **others, **data)
        return message


def _own_attributes_of(message: EmailMessage) -> Iterator[tuple[str, Any]]:
    """Its class's too, such as a subtype or a provider's tags, where they are not Django's."""
    for name in dir(message):
        if not (name.startswith("_") or name in _SHOWN + _HIDDEN):
            value = inspect.getattr_static(message, name)
            is_djangos = value is getattr(EmailMultiAlternatives, name, ...)
            if not (is_djangos or callable(value)) and _is_plain_data(value):
                yield name, value


def _is_plain_data(value: object) -> bool:
    """A request has served its turn by now, and a record may be deleted before the job runs."""
    try:
        return wire.GLOBAL_ID not in wire.dumps(Encoder("").encode(value, ""))
    except SerializationError:
        return False
