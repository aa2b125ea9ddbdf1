"""Jobs as the arguments of a script that pushes them."""
from functools import partial
from typing import Any, Callable, Iterator, Sequence

from django_activejob.adapters.batching import batches
from django_activejob.adapters.routes import Jobs, Parcel
from django_activejob.core.job import ApplicationJob

JOBS_PER_REQUEST = 500


def parcels_of(
    jobs: Jobs,
    arguments_for: Callable[[ApplicationJob], Sequence[Any]],
    push: Callable[[list[Any], float], None],
) -> Iterator[Parcel]:
    """A job's last argument is the large one. ``push`` gets a batch's, and the patience."""
    letters = ((job, arguments_for(job)) for job in jobs)
    for batch in batches(letters, lambda letter: len(letter[1][-1]), JOBS_PER_REQUEST):
        arguments = [each for _, arguments in batch for each in arguments]
        yield Parcel([job for job, _ in batch], partial(push, arguments))
