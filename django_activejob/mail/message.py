"""A mail as a job's argument."""
import copy
from typing import Any, Iterable

from django.conf import settings
from django.core.mail import EmailMessage, EmailMultiAlternatives
from django.core.mail.message import sanitize_address

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.arguments.serializer import ArgumentSerializer
from django_activejob.errors import SerializationError
from django_activejob.mail import parts

_ADDRESSES = ("from_email", "to", "cc", "bcc", "reply_to")
_FORMATS = ("encoding", "content_subtype", "mixed_subtype", "alternative_subtype")
_SHOWN = (*_ADDRESSES, *_FORMATS, "envelope")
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
        own = {name: value for name, value in vars(original).items() if name not in vars(queued)}
        vars(queued).update((name, value) for name, value in own.items() if _is_plain_data(value))
        for name in (*_ADDRESSES, *_FORMATS, "body"):
            setattr(queued, name, getattr(original, name, getattr(queued, name)))
        queued.subject = str(original.subject)
        queued.extra_headers = {name: str(each) for name, each in original.extra_headers.items()}
        queued.alternatives = list(map(parts.able_to_travel, getattr(original, "alternatives", [])))
        queued.attachments = list(map(parts.able_to_travel, original.attachments))
        queued.envelope, queued.backend_options = original.recipients(), backend_options
        queued.stamps = [(name, mime[name]) for name in _STAMPS]
        is_djangos = type(original) in (EmailMessage, EmailMultiAlternatives)
        queued.rendered = None if is_djangos else mime.as_bytes()
        return queued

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


def _is_plain_data(value: object) -> bool:
    """Such as a provider's tags. A request has served its turn, and a record may be deleted."""
    try:
        return wire.GLOBAL_ID not in wire.dumps(Encoder("").encode(value, ""))
    except SerializationError:
        return False
