"""Each job class, with its settings, its rules in words, and how it has fared."""
from collections import defaultdict
from typing import Any, NamedTuple

from django.utils.translation import gettext, ngettext

from django_activejob.adapters import get_adapter
from django_activejob.core import registry, rules
from django_activejob.core.queues import with_prefix
from django_activejob.durations import in_words, to_timedelta
from django_activejob.flow.limits import Limit
from django_activejob.flow.schedules import describing
from django_activejob.flow.schedules.recurring import schedules_of
from django_activejob.flow.uniqueness import Debounce, Unique
from django_activejob.operations.statistics import Runs, runs_of_the_last_day


class JobClass(NamedTuple):
    name: str
    runs: Runs  # In the last day.
    is_known: bool = False
    queue_name: str | None = None  # None if it depends on the arguments.
    adapter: str = ""  # If it has its own.
    rules: tuple[str, ...] = ()

    @property
    def typical_seconds(self) -> float | None:
        return self.runs.seconds_at(0.5)

    @property
    def slow_seconds(self) -> float | None:
        return self.runs.seconds_at(0.95)


def job_classes() -> list[JobClass]:
    """The busiest first. It includes those that have run, and that this process does not have."""
    runs = runs_of_the_last_day()
    found = {name: JobClass(name, each) for name, each in runs.items()}
    for cls in registry.all_classes():
        if hasattr(cls, "perform"):
            found[cls.job_name] = _describe(cls, runs.get(cls.job_name, Runs()))
    return sorted(found.values(), key=lambda each: (-each.runs.total, each.name))


def _describe(cls: Any, runs: Runs) -> JobClass:
    queue = None if callable(cls.queue_name) else with_prefix(cls.queue_name or "default")
    adapter = "" if cls.queue_adapter is None else type(get_adapter(cls)).__name__
    errors = defaultdict(list)
    for error, rule in rules.rules_of(cls).items():
        errors[_in_words(rule)].append(error.__name__)
    lines = [f"{', '.join(names)}: {action}" for action, names in errors.items()]
    if cls.timeout is not None:
        lines.append(gettext("Times out after %s") % _length(cls.timeout))
    lines += map(_control_in_words, cls._flow_controls)
    lines += (describing.in_words(each.timing) for each in schedules_of(cls))
    return JobClass(cls.job_name, runs, True, queue, adapter, tuple(lines))


def _in_words(rule: rules.Rule) -> str:
    if isinstance(rule, rules.Discard):
        return gettext("discard")
    if isinstance(rule, rules.Rescue):
        return gettext("rescue in %s") % f"{rule.method_name}()"
    if rule.attempts is None:
        attempts = gettext("retry without limit")
    else:
        attempts = ngettext("%d attempt", "%d attempts", rule.attempts) % rule.attempts
    if callable(wait := rule.wait_as_given):
        return gettext("%s, with its own waits") % attempts
    if isinstance(wait, str):
        return gettext("%s, with ever longer waits") % attempts
    return gettext("%(attempts)s, %(wait)s apart") % {"attempts": attempts, "wait": _length(wait)}


def _control_in_words(control: Limit | Unique | Debounce) -> str:
    if isinstance(control, Debounce):
        return gettext("Debounced for %s") % _length(control.wait)
    if isinstance(control, Unique):
        is_short = control.until == "started"
        return gettext("Unique until it starts") if is_short else gettext("Unique until it ends")
    if control.per:
        text = gettext("At most %(size)s in %(time)s") % {
            "size": control.size,
            "time": _length(control.per),
        }
    else:
        text = gettext("At most %s at once") % control.size
    text = gettext("%s for each key") % text if control.key else text
    return (
        gettext("%(limit)s, in the group %(group)s") % {"limit": text, "group": control.group}
        if control.group
        else text
    )


def _length(value: object) -> str:
    return in_words(to_timedelta(value).total_seconds())
