"""Time zones by name, whichever library made them."""
import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache

_OFFSET = re.compile(r"([+-])(\d\d):(\d\d)")


def iana_name(zone: tzinfo | None) -> str | None:
    """``zoneinfo`` calls it ``key``, and ``pytz`` calls it ``zone``."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def is_pytz(zone: tzinfo | None) -> bool:
    return hasattr(zone, "localize")


def name_of(zone: tzinfo) -> str:
    """Its IANA name or, where it has none, its present offset, such as ``+09:00``."""
    if name := iana_name(zone):
        return name
    offset = datetime.now(zone).strftime("%z")
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"


@lru_cache(maxsize=1024)
def fixed_offset(name: str) -> tzinfo | None:
    """The zone for a name such as ``+09:00``."""
    if match := _OFFSET.fullmatch(name):
        sign, hours, minutes = match.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return None
