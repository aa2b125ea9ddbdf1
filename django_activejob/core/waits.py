"""How long a failed job waits before its next attempt."""
import inspect
import random
import re
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from typing import Any, Callable

from django_activejob.core import clock
from django_activejob.core.calling import call
from django_activejob.durations import LONGEST, to_timedelta
from django_activejob.text import did_you_mean, quoted

POLYNOMIALLY_LONGER = "polynomially_longer"
_ERROR_NAMES = {"error", "err", "e", "exc", "exception"}
_FORMS = "(), (executions) or (executions, error)"

# The project may seed the shared generator, or need it left alone.
_random = random.SystemRandom()

# Takes this rule's count of failures, from 1, and the error.
Wait = Callable[[int, BaseException], object]


def make_wait(wait: object, jitter: float) -> Wait:
    """The ValueError for a bad ``wait`` reads on from that word."""

    def with_jitter(seconds: float) -> float:
        # Jobs that failed together would otherwise all retry in the same instant.
        return seconds * (1 + _random.random() * jitter)

    if callable(wait):
        return _adapt(wait)
    if isinstance(wait, str):
        if wait.strip().lower() == POLYNOMIALLY_LONGER:
            return lambda executions, error: with_jitter(executions**4) + 2
        raise ValueError(
            f"must be seconds, a timedelta, a callable or {POLYNOMIALLY_LONGER!r}, "
            f"not {quoted(wait)}.{did_you_mean(wait, [POLYNOMIALLY_LONGER])}"
        )
    seconds = to_timedelta(wait).total_seconds()
    if seconds < 0:
        raise ValueError(f"must be zero or more, not {quoted(wait)}.")
    return lambda executions, error: with_jitter(seconds)


def moment_after(wait: object) -> datetime:
    """When to retry, given what a Wait returned. A time in the past means now."""
    now = clock.now()
    try:
        if isinstance(wait, datetime):
            wait = clock.to_utc(wait) - now
        return max(now + to_timedelta(wait), now)
    except ValueError as error:
        raise ValueError(f"The result of wait, unless it is a datetime, {error}") from None


def _adapt(function: Callable[..., Any]) -> Wait:
    """Give the callable what its signature asks for."""
    name = getattr(function, "__qualname__", None) or quoted(function)
    try:
        signature = inspect.signature(function)
    except ValueError:
        raise ValueError(f"{name} has no signature to read. Wrap it in a lambda.") from None
    parameters = list(signature.parameters.values())
    positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    if parameters and parameters[0].name in _ERROR_NAMES:
        raise ValueError(
            f"{name} has {parameters[0].name!r} as its first parameter, which gets the number of "
            f"executions. Let it take (executions, {parameters[0].name})."
        )

    count = min(len(positional), 1)
    for second in positional[1:2]:
        wants_error = second.default is second.empty or second.name in _ERROR_NAMES
        if wants_error and second.kind is not second.VAR_POSITIONAL:
            count = 2
    keywords = [
        each.name
        for each in parameters[1:2]
        if each.kind is each.KEYWORD_ONLY and each.name in _ERROR_NAMES
    ]
    try:
        signature.bind(*[None] * count, **dict.fromkeys(keywords))
    except TypeError:
        raise ValueError(f"must take {_FORMS}, but {name} takes {signature}.") from None

    return lambda executions, error: call(
        function, *(executions, error)[:count], **dict.fromkeys(keywords, error)
    )


def parse_retry_after(header: str | bytes | None) -> float | None:
    """The seconds that a ``Retry-After`` header asks for, or None if it is absent or unreadable.

    >>> parse_retry_after("120")
    120.0
    >>> parse_retry_after("Wed, 21 Oct 2015 07:28:00 GMT")
    0.0
    """
    text = (header.decode("latin-1") if isinstance(header, bytes) else str(header)).strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        seconds = float(text)
    else:
        try:
            moment = clock.to_utc(parsedate_to_datetime(text), timezone.utc)
        except (ValueError, OverflowError):
            return None
        seconds = max(moment - clock.now(), timedelta(0)).total_seconds()
    return seconds if seconds <= LONGEST.total_seconds() else None
