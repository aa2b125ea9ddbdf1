"""A job's errors as text that is safe to store, show and log."""
import traceback
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Callable, NamedTuple

from django_activejob.arguments.encoding import Encoder
from django_activejob.arguments.masking import cut_secrets, mask_urls, secrets_in, spellings_of
from django_activejob.core import serializing
from django_activejob.core.privacy import Contents
from django_activejob.errors import ActiveJobError
from django_activejob.text import class_path, one_line, printable, shorten

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

LONGEST_MESSAGE = 5_000
LONGEST_TRACEBACK = 60_000
_LONGEST_CHAIN = 20


class Report(NamedTuple):
    error_class: str
    error_message: str
    traceback: str


class Reporter:
    """Describes errors with one job's secrets cut out."""

    def __init__(self, job: "ApplicationJob") -> None:
        secrets = _secrets_of(job)
        self._knows_secrets = secrets is not None
        self._secrets = {spelling for secret in secrets or () for spelling in spellings_of(secret)}
        self._longest_secret = max(map(len, self._secrets), default=0)

    def report(self, error: BaseException, handler_error: BaseException | None) -> Report:
        message, text = self.message(error), self._traceback(error)
        if handler_error is not None:
            message += f"\n\nHandling it raised {self.headline(handler_error)}"
            text += "\nHandling that error raised this one:\n\n"
            text += self._traceback(handler_error, error)
        if len(text) > LONGEST_TRACEBACK:
            text = f"{text[:LONGEST_TRACEBACK // 2]}\n…\n{text[-LONGEST_TRACEBACK // 2:]}"
        return Report(
            shorten(one_line(class_path(type(error))), 190), message, printable(mask_urls(text))
        )

    def message(self, error: BaseException) -> str:
        if not self._knows_secrets:
            return ""
        if (text := _text_of(error)) is None:
            return "(its __str__ raised an error)"
        # The margin keeps a secret whole when it straddles the cut.
        text = text[: LONGEST_MESSAGE + self._longest_secret + 1024]
        return shorten(printable(cut_secrets(text, self._secrets)), LONGEST_MESSAGE)

    def headline(self, error: BaseException) -> str:
        message = shorten(one_line(self.message(error)), 500)
        return one_line(type(error).__name__) + (f": {message}" if message else "")

    def for_logging(self, error: BaseException) -> BaseException:
        """The error itself where that is safe to print, so that error trackers get the real one.

        They show each frame's variables too, and the worker's hold the arguments unmasked.
        """
        cleaned = _cleaned(error, lambda each: one_line(self.message(each)), set())
        return cleaned.with_traceback(_from_the_projects_code(cleaned.__traceback__))

    def _traceback(self, error: BaseException, *shown_already: BaseException) -> str:
        cleaned = _cleaned(error, self.message, set(map(id, shown_already)))
        frames = _from_the_projects_code(cleaned.__traceback__)
        return "".join(traceback.format_exception(type(cleaned), cleaned, frames))


def _secrets_of(job: "ApplicationJob") -> set[str] | None:
    """None for a job in ``perform_now`` whose arguments cannot be serialized."""
    try:
        contents = Contents(job._payload or serializing.build(job), type(job))
    except ActiveJobError:
        return None
    secrets = contents.secrets()
    if job._payload and vars(job).get("metadata"):  # The run may have added to it.
        with suppress(ActiveJobError):
            metadata = serializing.encode_metadata(job, Encoder(job.job_name))
            secrets.update(secrets_in(metadata, all_secret=not job.log_arguments))
    return secrets


def _from_the_projects_code(frames: TracebackType | None) -> TracebackType | None:
    """Leave out the worker's own frames, which are the same in every traceback."""
    while frames and frames.tb_next:
        if not frames.tb_frame.f_globals.get("__name__", "").startswith("django_activejob."):
            break
        frames = frames.tb_next
    return frames


def _text_of(error: BaseException) -> str | None:
    """None when the error cannot even be printed."""
    try:
        return str.__str__(str(error))
    except BaseException:
        return None


def _cleaned(
    error: BaseException,
    clean: Callable[[BaseException], str],
    seen: set[int],
) -> BaseException:
    """The error, or a look-alike with clean messages all along its chain of causes."""
    seen.add(id(error))

    def follow(link: BaseException | None) -> BaseException | None:
        if link is None or id(link) in seen or len(seen) > _LONGEST_CHAIN:
            return None
        return _cleaned(link, clean, seen)

    is_explicit = error.__cause__ is not None or error.__suppress_context__
    link = error.__cause__ if is_explicit else error.__context__
    cleaned_link, message = follow(link), clean(error)
    if cleaned_link is link and message == _text_of(error) and not isinstance(error, SyntaxError):
        return error
    cls = type(error)
    names = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    look_alike: BaseException = type(cls.__name__, (Exception,), names)(message)
    setattr(look_alike, "__cause__" if is_explicit else "__context__", cleaned_link)
    return look_alike.with_traceback(error.__traceback__)
