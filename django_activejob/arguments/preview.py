"""Show encoded values to people: masked, cut to size, and without loading anything."""
from itertools import chain
from typing import Any, Collection, Iterable, Iterator

from django_activejob.arguments import wire
from django_activejob.arguments.masking import (
    MASK,
    cut_secrets,
    entries_of,
    is_secret_key,
    secret_pair,
    text_of,
)
from django_activejob.text import one_line, shorten

_DEEPEST_SHOWN = 12
_LONGEST_SECRET_IN_A_URL = 1024


class Bare(str):
    """Text that is shown without quotes, such as a date or the mask."""


class Reference(Bare):
    """A GlobalID."""


MASKED = Bare(MASK)
_MORE = Bare("…")


class Previewer:
    """Makes plain, JSON-ready previews of several values, which share one allowance of size."""

    def __init__(self, values: int, characters: int) -> None:
        self.secrets: Collection[str] = ()  # To cut from any text.
        self._values_left = values
        self._characters = characters

    def preview(self, data: Any, depth: int = 0) -> Any:
        self._values_left -= 1
        if (text := text_of(data)) is not None:
            return self._cut(text)
        if type(data) not in (list, dict):
            return data
        if depth > _DEEPEST_SHOWN:
            return _MORE
        if type(data) is list:
            return self._list(data, depth + 1)
        if wire.GLOBAL_ID in data:
            return Reference(shorten(str(data[wire.GLOBAL_ID]), 1000))
        return self._object(data, depth + 1)

    def _object(self, data: dict[str, Any], depth: int) -> Any:
        name = str(data.get(wire.SERIALIZED, ""))
        if name in wire.COLLECTIONS.values():
            return self.preview(data.get("items"), depth)
        if wire.VALUE in data:
            return self.preview(data[wire.VALUE], depth)
        if name == wire.PYTHON + "Enum":
            member = data.get("name", data.get("value"))
            return Bare(self._cut(f"{type_name(data)}.{member}"))
        is_ours = name.startswith((wire.RAILS, wire.PYTHON))
        if is_ours and "value" in data and wire.CLASS not in data:
            unit = " s" if name.endswith("DurationSerializer") else ""
            return Bare(self._cut(f"{text_of(data['value']) or data['value']}{unit}"))
        return self._dict(entries_of(data), depth)

    def _list(self, items: list[Any], depth: int) -> list[Any]:
        shown: list[Any] = []
        for item in items:
            if self._values_left <= 0:
                return [*shown, Bare(f"… {len(items) - len(shown):,} more")]
            if pair := secret_pair(item):
                shown.append([self.preview(pair[0], depth), MASKED])
            else:
                shown.append(self.preview(item, depth))
        return shown

    def _dict(self, entries: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
        shown: dict[str, Any] = {}
        for key, value in entries:
            if self._values_left <= 0:
                return {**shown, _MORE: _MORE}
            label = self.preview(key, depth)
            label = label if isinstance(label, str) else Bare(as_text(label))
            shown[label] = MASKED if is_secret_key(key) else self.preview(value, depth)
        return shown

    def _cut(self, text: str) -> str:
        margin = max([_LONGEST_SECRET_IN_A_URL, *map(len, self.secrets)])
        masked = cut_secrets(text[: self._characters + margin], self.secrets)
        return shorten(masked, self._characters)


def type_name(data: Any) -> str:
    """The kind of value that the data stands for, and nothing of its content."""
    if type(data) is not dict:
        return "None" if data is None else type(data).__name__
    if wire.GLOBAL_ID in data:
        name = "".join(str(data[wire.GLOBAL_ID]).split("/")[3:4])
    else:
        path = str(data.get(wire.CLASS) or data.get(wire.SERIALIZED) or "dict")
        name = path.replace("::", ".").rpartition(".")[2].removesuffix("Serializer")
    return shorten(name, 100)


def pieces_of(preview: Any) -> Iterator[str]:
    """A preview as one line of text, in pieces, so that each Reference can become a link."""
    if isinstance(preview, list):
        yield from _joined("[", map(pieces_of, preview), "]")
    elif isinstance(preview, dict):
        entries = (chain(pieces_of(key), [": "], pieces_of(each)) for key, each in preview.items())
        yield from _joined("{", entries, "}")
    elif isinstance(preview, Bare):
        yield type(preview)(one_line(preview))
    else:
        yield repr(preview)


def as_text(preview: Any) -> str:
    return "".join(pieces_of(preview))


def _joined(opening: str, items: Iterable[Iterable[str]], closing: str) -> Iterator[str]:
    yield opening
    for index, item in enumerate(items):
        if index:
            yield ", "
        yield from item
    yield closing
