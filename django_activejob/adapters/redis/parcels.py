"""Jobs as the arguments of a script that pushes them."""
from functools import partial
from typing import Any, Callable, Iterator, Sequence

from django_activejob.adapters.sending.routes import Jobs, Parcel
from django_activejob.batching import batches
from django_activejob.core.job import ApplicationJob

JOBS_PER_REQUEST = 500

Letter = Sequence[Any]  # What a script needs for one job. The last item is the large one.
Letters = Sequence[Letter]


def parcels_of(
    jobs: Jobs,
    letter_for: Callable[[ApplicationJob], Letter],
    push: Callable[[Letters, float], None],
) -> Iterator[Parcel]:
    """``push`` gets a batch's letters, and the patience."""
    start = 0
    for letters in batches(map(letter_for, jobs), _size_of, JOBS_PER_REQUEST):
        yield Parcel(jobs[start : start + len(letters)], partial(push, letters))
        start += len(letters)


def _size_of(letter: Letter) -> int:
    return len(letter[-1])
