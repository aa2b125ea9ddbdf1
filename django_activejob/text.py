"""Wording for messages, and ways to keep other people's text from acting as anything else."""
import difflib
import re
import reprlib
from typing import Iterable

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_A_BLOCK = re.compile(f"[{_CONTROLS}]")
_UNSAFE_IN_A_LINE = re.compile(rf"[\t\n{_CONTROLS}]")

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def escape(pattern: re.Pattern[str], text: str) -> str:
    """Spell out each character that matches, as Python would in a string literal."""
    return pattern.sub(lambda match: ascii(match[0])[1:-1], text)


def printable(text: str) -> str:
    """Escape all that a terminal would obey or a database refuse, but keep the line breaks."""
    return escape(_UNSAFE_IN_A_BLOCK, text)


def one_line(text: str) -> str:
    return text if type(text) is str and text.isprintable() else escape(_UNSAFE_IN_A_LINE, text)


def in_one_line(error: BaseException) -> str:
    """A driver's message, which may have several lines."""
    return one_line(" ".join(str(error).split())) or type(error).__name__


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(value: object) -> str:
    """A short ``repr``, for an error message."""
    if isinstance(value, int) and value.bit_length() > 1000:  # Python may refuse to print it.
        return f"a number of {value.bit_length()} bits"
    return _short.repr(value)


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def class_path(cls: type) -> str:
    """The name that a traceback would give the class."""
    if cls.__module__ == "builtins":
        return cls.__qualname__
    return f"{cls.__module__}.{cls.__qualname__}"


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).strip().lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
