"""What people may see of a job's arguments, metadata and result."""
from itertools import islice
from typing import TYPE_CHECKING, Any, Iterator, Mapping, NamedTuple

from django_activejob.arguments import masking
from django_activejob.arguments.decoding import split_keywords
from django_activejob.arguments.preview import MASKED, Bare, Previewer, as_text, type_name
from django_activejob.core import registry, signature
from django_activejob.errors import UnreadableJob
from django_activejob.text import one_line, shorten

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

_MOST_ARGUMENTS_SHOWN = 100


class Argument(NamedTuple):
    name: str | None
    value: Any
    is_keyword: bool


class Contents:
    """Reads a payload as it is stored, so it works when the arguments no longer load."""

    def __init__(self, payload: Mapping[str, Any], cls: type["ApplicationJob"] | None) -> None:
        self._payload = payload
        # Without the class, nothing says which arguments are secret.
        self._class = cls if hasattr(cls, "perform") else None
        self._hides_all = cls is not None and not cls.log_arguments

    @classmethod
    def of(cls, payload: Mapping[str, Any]) -> "Contents":
        try:
            return cls(payload, registry.find(payload["job_class"], payload.get("job_module")))
        except UnreadableJob:
            return cls(payload, None)

    def arguments(self, previewer: Previewer) -> list[Argument]:
        return [
            argument._replace(value=self._preview(argument.name, argument.value, previewer))
            for argument in islice(self._encoded_arguments(), _MOST_ARGUMENTS_SHOWN)
        ]

    def metadata(self, previewer: Previewer) -> Any:
        metadata = self._payload.get("metadata")
        return self._preview("", metadata, previewer) if metadata else None

    def result(self, encoded: Any, previewer: Previewer) -> Any:
        """It may repeat an argument under any name."""
        if not self._hides_all:
            previewer.secrets = self.secrets()
        return self._preview("", encoded, previewer)

    def summary(self) -> str:
        """The arguments, as they would be written in a call."""
        return ", ".join(
            f"{one_line(name or '')}={as_text(value)}" if is_keyword else as_text(value)
            for name, value, is_keyword in self.arguments(Previewer(values=30, characters=100))
        )

    def secrets(self) -> set[str]:
        """Every text that must be cut from what the job's errors say."""
        found = set(masking.secrets_in(self._payload.get("metadata"), self._hides_all))
        for name, value, _ in self._encoded_arguments():
            is_secret = self._hides_all or name is not None and masking.is_secret_name(name)
            found.update(masking.secrets_in(value, is_secret))
        return found

    def references(self) -> Iterator[str]:
        """The GlobalIDs among the arguments that are shown."""
        for name, value, _ in self._encoded_arguments() if self._class else ():
            if not (self._hides_all or name is None or masking.is_secret_name(name)):
                yield from masking.shown_references_in(value)

    def _encoded_arguments(self) -> Iterator[Argument]:
        positional, keywords = split_keywords(self._payload["arguments"])
        for name, value in signature.named(self._class or object, positional):
            yield Argument(name, value, is_keyword=False)
        for key, value in masking.entries_of(keywords or {}):
            yield Argument(shorten(masking.text_of(key) or "", 200), value, is_keyword=True)

    def _preview(self, name: str | None, value: Any, previewer: Previewer) -> Any:
        if self._hides_all or name and masking.is_secret_name(name):
            return MASKED
        if self._class is None or name is None:
            return Bare(f"<{type_name(value)}>")
        return previewer.preview(value)
