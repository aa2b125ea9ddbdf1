"""What a queue's name and a priority may be."""
import fnmatch
import re
from numbers import Integral
from typing import Collection

from django_activejob import conf
from django_activejob.text import quoted

LONGEST_QUEUE_NAME = 100
PRIORITIES = range(-(2**31), 2**31)

# --queues gives meaning to the first two, and MySQL's default connection cannot carry the rest.
_UNUSABLE = re.compile("[,*\U00010000-\U0010ffff]")


def checked_queue_name(value: object) -> str:
    """The ValueError for a bad value reads on from the name of the option that held it."""
    if not isinstance(value, str):
        raise ValueError(f"must be a string, such as 'mail', not {quoted(value)}.")
    name = str.strip(value)
    if not name:
        raise ValueError(f"must not be empty, but is {quoted(value)}. Name one, such as 'default'.")
    if len(name) > LONGEST_QUEUE_NAME and len(without_prefix(name)) > LONGEST_QUEUE_NAME:
        raise ValueError(
            f"{quoted(name)} has {len(name)} characters. Shorten it to {LONGEST_QUEUE_NAME}."
        )
    if not name.isprintable() or _UNUSABLE.search(name):
        raise ValueError(
            f"{quoted(name)} has a comma, an asterisk, an emoji or a control character. Remove it."
        )
    return name


def with_prefix(name: str) -> str:
    """The name with the project's prefix, unless it has that already."""
    prefix = conf.get("QUEUE_NAME_PREFIX")
    return name if not prefix or name.startswith(f"{prefix}_") else f"{prefix}_{name}"


def is_among(name: str, full_names: Collection[str]) -> bool:
    """A queue that a broker's settings declare need not have the prefix."""
    return bool(full_names) and with_prefix(name) in full_names


def without_prefix(name: str) -> str:
    return name.removeprefix(with_prefix(""))


def checked_priority(value: object) -> int:
    is_whole = type(value) is int or isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and (priority := int(value)) in PRIORITIES:  # type: ignore[call-overload]
        return priority
    raise ValueError(
        f"must be a whole number from {PRIORITIES[0]} to {PRIORITIES[-1]}, not {quoted(value)}. "
        "Lower numbers run first."
    )


class QueuePattern:
    """One entry of ``--queues``: a name, in which ``*`` stands for any run of characters."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        checked_queue_name(text.replace("*", "x"))
        self.text = text if text.startswith("*") else with_prefix(text)
        self.prefix, wildcard, _ = self.text.partition("*")
        self.has_wildcard = bool(wildcard)
        self._match = re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", self.text))).match

    def matches_a_brokers_own(self, name: str) -> bool:
        """A queue that the broker's settings declare need not have the prefix."""
        return self.matches(name) or self.matches(with_prefix(name))

    def matches(self, name: str) -> bool:
        return bool(self._match(name))
