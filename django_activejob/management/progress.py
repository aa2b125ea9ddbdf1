"""Show how far bulk work has come: on a terminal as it goes, and anywhere if it is stopped."""
from contextlib import contextmanager
from typing import Callable, Iterator

from django.core.management import CommandError
from tqdm import tqdm

SHOWS_AFTER = 0.3


@contextmanager
def shown_progress(total: int) -> Iterator[Callable[[int], None]]:
    done = 0

    def advance(jobs: int) -> None:
        nonlocal done
        done += jobs
        bar.update(jobs)
        if done >= total:  # Before anything is logged.
            bar.close()

    try:
        with tqdm(total=total, unit=" jobs", delay=SHOWS_AFTER, leave=False, disable=None) as bar:
            yield advance
    except KeyboardInterrupt:
        text = f"Stopped after about {done:,} of {total:,} jobs. Run it again for the rest."
        raise CommandError(text) from None
