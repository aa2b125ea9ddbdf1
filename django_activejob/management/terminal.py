"""Tables and cells for a terminal, which no text in them can forge or steer."""
import unicodedata
from datetime import datetime
from typing import Any, Iterable, Iterator, Sequence

from django.utils import timezone

from django_activejob import operations
from django_activejob.text import one_line

BAR_WIDTH = 20


def table(headings: Sequence[str] | None, rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """Under headings, a column of numbers is aligned on the right."""
    values = [[*row] for row in rows]
    on_the_right = [bool(headings) and all(map(_is_number, column)) for column in zip(*values)]
    cells = [list(map(cell, row)) for row in ([[*headings], *values] if headings else values)]
    widths = [max(map(_width, column)) for column in zip(*cells)]
    for row in cells:
        yield "  ".join(map(_padded, row, widths, on_the_right)).rstrip()


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S %Z}"
    if isinstance(value, int) and operations.any_is_cut(value):
        return f"{value:d}+"
    return "-" if value is None else one_line(str(value))


def bar(done: float, total: float | None) -> str:
    if not total:
        return f"{done:,} done"
    share = min(done / total, 1)
    return (
        f"[{'#' * int(share * BAR_WIDTH):-<{BAR_WIDTH}}] {int(share * 100)}%, {done:,} of {total:,}"
    )


def _is_number(value: object) -> bool:
    return value is None or isinstance(value, int)


def _padded(text: str, width: int, on_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if on_the_right else text + padding


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
