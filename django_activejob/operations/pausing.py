"""Keep the jobs of a queue from starting, and let them start again."""
from typing import Collection

from django.utils.translation import gettext

from django_activejob.adapters import choice
from django_activejob.core import registry
from django_activejob.core.events import logger
from django_activejob.core.queues import checked_queue_name, with_prefix, without_prefix
from django_activejob.models import Instruction
from django_activejob.operations.finding import NotFound
from django_activejob.text import did_you_mean, one_line, quoted


def pauses() -> dict[str, Instruction]:
    return {each.subject: each for each in Instruction.objects.filter(kind=Instruction.PAUSE)}


def queues_of_classes() -> set[str]:
    classes = (cls for cls in registry.all_classes() if hasattr(cls, "perform"))
    return {name for cls in classes for name in choice.queues_named_by(cls)}


def queue_named(text: str, known: Collection[str]) -> str:
    """In any case, unless that could be two of the known. An unknown one is as it was typed."""
    try:
        name = with_prefix(checked_queue_name(text))
    except ValueError as error:
        raise NotFound(f"A queue's name {error}") from None
    alike = sorted({full for full in map(with_prefix, known) if full.casefold() == name.casefold()})
    if name not in alike and alike[1:]:
        raise NotFound(
            f"{quoted(name)} could be {' or '.join(map(quoted, alike))}. Name one exactly."
        )
    return name if name in alike or not alike else alike[0]


def doubt_about(queue: str, known: Collection[str]) -> str:
    """A warning if the name may be mistyped. It may as well be of a queue that is empty now."""
    if queue in map(with_prefix, known):
        return ""
    return gettext("No job or class is known to use %s.") % quoted(queue) + nearest_to(queue, known)


def nearest_to(queue: str, known: Collection[str]) -> str:
    return did_you_mean(without_prefix(queue), map(without_prefix, known))


def pause(queue: str, by: str) -> bool:
    """False if it was paused already."""
    is_new = Instruction.give(Instruction.PAUSE, queue, by)
    if is_new:
        logger.info("%s paused the queue %s.", one_line(by), quoted(queue))
    return is_new


def resume(queue: str, by: str) -> bool:
    """False if it was not paused."""
    if count := Instruction.objects.filter(kind=Instruction.PAUSE, subject=queue).delete()[0]:
        logger.info("%s resumed the queue %s.", one_line(by), quoted(queue))
    return bool(count)
