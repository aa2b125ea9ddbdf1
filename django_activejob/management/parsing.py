"""What the commands' argument parsers need beyond Django's."""
from argparse import SUPPRESS, ArgumentTypeError
from typing import Any, Callable

from django.core.management.base import CommandParser

# Put before each word that follows "--", since intermixed parsing forgets a "--" that comes first.
_LITERAL = "\0"


def number(kind: type, lowest: int, highest: int) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if lowest <= kind(text) <= highest:
                return kind(text)
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise ArgumentTypeError(f"must be {noun} from {lowest} to {highest}, not {text!r}")

    return parse


def comma_separated(text: str) -> list[str]:
    """Blank names are passed over. If all are, the text is returned for the caller to refuse."""
    return [name for name in text.split(",") if name.strip()] or [text]


class ActionParser(CommandParser):
    """A subcommand's parser, which takes options anywhere, Django's own included."""

    _is_parsing = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.register("type", None, _without_mark)
        for flags in (["--settings"], ["--pythonpath"], ["-v", "--verbosity"]):
            self.add_argument(*flags, default=SUPPRESS, help=SUPPRESS)
        for flag in ("--traceback", "--no-color", "--force-color", "--skip-checks"):
            self.add_argument(flag, action="store_true", default=SUPPRESS, help=SUPPRESS)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing:  # The intermixed form is built on this one.
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        try:
            namespace, unknown = self.parse_known_intermixed_args(_marked(args), namespace)
            return namespace, list(map(_without_mark, unknown))
        finally:
            self._is_parsing = False


def _marked(words: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *(_LITERAL + word for word in words[end + 1 :])]


def _without_mark(word: str) -> str:
    return word.removeprefix(_LITERAL)
