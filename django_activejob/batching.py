"""Split work so that no one statement or command is large."""
from itertools import islice
from typing import Callable, Iterable, Iterator, TypeVar

T = TypeVar("T")

BYTES_PER_BATCH = 1_000_000
# Old SQLite takes 999 parameters, and a statement needs a few for itself.
MOST_PARAMETERS = 900


def chunks(items: Iterable[T], most: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, most)):
        yield chunk


def batches(items: Iterable[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Limited in bytes too. An item that is too large for any batch gets one to itself."""
    batch: list[T] = []
    total = 0
    for item in items:
        total += (size := size_of(item))
        if batch and (len(batch) == most or total > BYTES_PER_BATCH):
            yield batch
            batch, total = [], size
        batch.append(item)
    if batch:
        yield batch
