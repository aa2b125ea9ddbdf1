"""Tell which values are secret, and cut them out of text."""
import json
import re
from base64 import b64decode
from contextlib import suppress
from functools import cache
from typing import Any, Collection, Iterator
from urllib.parse import quote, quote_plus, unquote

from django_activejob.arguments import wire

MASK = "********"

# A shorter secret is cut only where it stands alone, or "a" would wipe out the message.
_SHORTEST_CUT_ANYWHERE = 4
_URL_PASSWORD = re.compile(
    r"""(://(?: : | [^\s/:]{1,256}: (?!\d+/) ))  # No user, or one that is not a host with a port.
        ((?: (?!://)\S ){1,512}) (?=@)""",
    re.VERBOSE,
)
_URL_PARAMETER = re.compile(r"([?&;#]([\w.\[\]%-]{1,64})=)([^\s&#'\"]+)")
_JSON_ENTRY = re.compile(r'("([\w -]{1,100})"\s*:\s*)(?:"(?:[^"\\]|\\.)*"?|-?\d[\d.]*)')


@cache
def _secret_names() -> re.Pattern[str]:
    from django.views.debug import SafeExceptionReporterFilter  # Slow to import.

    djangos = SafeExceptionReporterFilter.hidden_settings.pattern  # type: ignore[attr-defined]
    return re.compile(f"{djangos}|AUTHORIZATION|COOKIE|CREDENTIAL|DSN", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    return bool(_secret_names().search(name))


def mask_urls(text: str) -> str:
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    return _URL_PARAMETER.sub(
        lambda match: match[1] + MASK if is_secret_name(match[2]) else match[0], text
    )


def text_of(data: Any) -> str | None:
    """The text in an encoded string or bytes value."""
    if type(data) is dict and data.get(wire.SERIALIZED) and type(data.get("base64")) is str:
        with suppress(ValueError):
            return b64decode(data["base64"]).decode(errors="backslashreplace")
    return data if type(data) is str else None


def entries_of(data: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The encoded keys and values of a dict, or the fields of a serialized value."""
    if data.get(wire.SERIALIZED) == wire.DICT and type(data.get("pairs")) is list:
        return ((pair[0], pair[1]) for pair in data["pairs"] if type(pair) is list and pair[1:])
    return (entry for entry in data.items() if entry[0] not in wire.MARKERS | {wire.CLASS})


def is_secret_key(key: Any) -> bool:
    """For an encoded key, which may be text, bytes or an enum member."""
    name = text_of(key.get("name", key) if type(key) is dict else key)
    return name is not None and is_secret_name(name)


def secret_pair(item: Any) -> list[Any] | None:
    """An item of a list such as ``[("Authorization", "…")]``, which stands for a dict's entry."""
    pair = item.get("items") if type(item) is dict and wire.SERIALIZED in item else item
    return pair if type(pair) is list and len(pair) == 2 and is_secret_key(pair[0]) else None


def secrets_in(data: Any, all_secret: bool) -> Iterator[str]:
    """The text of each value in encoded data that must not be shown."""
    pending = [(data, all_secret)]
    while pending:
        data, is_secret = pending.pop()
        if (text := text_of(data)) is not None:
            yield from _secrets_in_text(text, is_secret)
        elif type(data) is list:
            items = (
                data if is_secret else [item for item in data if type(item) in (list, dict, str)]
            )
            pending += ((item, is_secret) for item in items)
            pending += ((pair[1], True) for pair in map(secret_pair, items) if pair)
        elif type(data) is dict and wire.GLOBAL_ID in data:
            key = str(data[wire.GLOBAL_ID]).rpartition("/")[2].partition("?")[0]
            pending.append((unquote(key), is_secret))
        elif type(data) is dict:
            keys_are_data = data.get(wire.SERIALIZED, wire.DICT) == wire.DICT
            for key, value in entries_of(data):
                pending.append((key, is_secret and keys_are_data))
                pending.append((value, is_secret or is_secret_key(key)))
        elif is_secret and type(data) in (int, float):
            yield str(data)


def shown_references_in(data: Any) -> Iterator[str]:
    """Each GlobalID in encoded data that no secret key masks."""
    pending = [data]
    while pending:
        if type(data := pending.pop()) is list:
            inner = (item for item in data if type(item) in (list, dict))
            pending += (item for item in inner if not secret_pair(item))
        elif type(data) is dict and wire.GLOBAL_ID in data:
            yield str(data[wire.GLOBAL_ID])
        elif type(data) is dict:
            for key, value in entries_of(data):
                pending += [key] if is_secret_key(key) else [key, value]


def mask_raw_text(text: str) -> str:
    """As far as can be told in what looks like JSON, but may be damaged."""

    def masked(match: re.Match[str]) -> str:
        return f'{match[1]}"{MASK}"' if is_secret_name(match[2]) else match[0]

    return mask_urls(_JSON_ENTRY.sub(masked, text))


def _secrets_in_text(text: str, is_secret: bool) -> Iterator[str]:
    if is_secret:
        yield text
        if len(words := text.split(maxsplit=2)) == 2:  # Such as "Bearer …".
            yield words[1]
    for match in _URL_PASSWORD.finditer(text):
        yield from (match[2], unquote(match[2]))
    yield from (match[3] for match in _URL_PARAMETER.finditer(text) if is_secret_name(match[2]))


def spellings_of(secret: str) -> set[str]:
    """The ways in which an error message is likely to quote it."""
    if secret.isascii() and secret.isalnum():
        return {secret}
    raw = secret.encode(errors="backslashreplace")
    escaped = {repr(secret)[1:-1], json.dumps(secret)[1:-1], repr(raw)[2:-1]}
    return {secret, secret.strip(), quote(raw), quote_plus(raw), *escaped} - {""}


def cut_secrets(text: str, secrets: Collection[str]) -> str:
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        if len(secret) >= _SHORTEST_CUT_ANYWHERE:
            text = text.replace(secret, MASK)
        else:
            text = re.sub(rf"(?<![\w*]){re.escape(secret)}(?![\w*])", MASK, text)
    return mask_urls(text)
