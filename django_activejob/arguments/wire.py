"""The markers and limits of the JSON that jobs travel in."""
import json
import re
from typing import Any

MARKER_PREFIX = "_aj_"

# ActiveJob's own markers.
GLOBAL_ID = "_aj_globalid"
SERIALIZED = "_aj_serialized"
SYMBOL_KEYS = "_aj_symbol_keys"
KEYWORDS = "_aj_ruby2_keywords"
INDIFFERENT_ACCESS = "_aj_hash_with_indifferent_access"

# Fields of ours: the class of an enum or dataclass, and a serializer's data when that is no dict.
CLASS = "_aj_class"
VALUE = "_aj_value"
# What a dataclass holds beside its fields.
ATTRIBUTES = "_aj_attributes"
# Where to find a serializer that is not named after its place.
MODULE = "_aj_module"

MARKERS = frozenset({SERIALIZED, SYMBOL_KEYS, KEYWORDS, INDIFFERENT_ACCESS, MODULE})

RAILS = "ActiveJob::Serializers::"
PYTHON = "Python::"
DICT = PYTHON + "Dict"
COLLECTIONS: dict[type, str] = {
    tuple: PYTHON + "Tuple",
    set: PYTHON + "Set",
    frozenset: PYTHON + "FrozenSet",
}

# With the quoting that a driver adds, this still fits MariaDB's default packet of 16 MB.
MAX_BYTES = 5_000_000
MAX_DEPTH = 100

_SURROGATE = re.compile("[\ud800-\udfff]")

# ASCII only, so that no column or connection charset can alter it.
dumps = json.JSONEncoder(allow_nan=False, separators=(",", ":"), check_circular=False).encode
_scan = json.JSONDecoder().raw_decode


def loads(text: str) -> Any:
    """``json.loads`` without its checks for other types, which add a quarter to a job's reading."""
    data, end = _scan(text := text.strip())
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return data


def is_plain_text(text: str) -> bool:
    """JSON would join two lone surrogates that stand side by side into one character."""
    return text.isascii() or not _SURROGATE.search(text)


def is_plain_key(key: object) -> bool:
    return type(key) is str and not key.startswith(MARKER_PREFIX) and is_plain_text(key)
