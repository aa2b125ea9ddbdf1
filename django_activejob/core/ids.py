"""Job ids, which are random UUIDs. Going through ``uuid.UUID`` would take three times as long."""
import os

_VARIANT_DIGITS = dict(zip("0123456789abcdef", "89ab" * 4))


def new_id() -> str:
    h = os.urandom(16).hex()
    return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-{_VARIANT_DIGITS[h[16]]}{h[17:20]}-{h[20:]}"


def with_hyphens(stored: str) -> str:
    """SQLite and MySQL keep only the 32 digits."""
    if len(h := stored) != 32:
        return stored
    return f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}"
