"""A stored traceback as HTML, in which the project's own frames and each error stand out."""
import re
from itertools import groupby
from operator import itemgetter

from django.conf import settings
from django.utils.html import format_html_join

# A frame with its code, or any other line.
_PIECE = re.compile(r'  File "(?P<path>[^\n]*?)", line \d+[^\n]*\n(?:    [^\n]*\n)*|[^\n]*\n?')
_LIBRARY = re.compile(r"^<|.*/(?:(?:site|dist)-packages|lib(?:64)?/python[\d.]+|Lib)/(\w*)")
_LINKS = ("The above exception was", "During handling of the above", "Handling that error raised")


def marked_up(text: str, job_class: str) -> str:
    # The project may itself be installed as a package.
    own = {name.partition(".")[0] for name in (job_class, settings.SETTINGS_MODULE or "")}
    pieces = ((_kind_of(piece, own), piece[0]) for piece in _PIECE.finditer(text))
    runs = (
        (kind, "".join(text for _, text in run)) for kind, run in groupby(pieces, itemgetter(0))
    )
    return format_html_join("", '<span class="activejob-{}">{}</span>', runs)


def _kind_of(piece: re.Match[str], own_packages: set[str]) -> str:
    if piece["path"] is not None:
        library = _LIBRARY.match(path := piece["path"].replace("\\", "/"))
        is_foreign = library and library[1] not in own_packages or "/django_activejob/" in path
        return "library" if is_foreign else "own"
    if piece[0].startswith(_LINKS):
        return "link"
    return "library" if piece[0].startswith(("Traceback (", "  [Previous line")) else "message"
