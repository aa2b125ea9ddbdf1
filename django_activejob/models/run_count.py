"""How many runs have ended, when, in what way and after how long."""
import math
from typing import NamedTuple

from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import ExactNameField

MINUTE, HOUR, DAY = 60, 3600, 86400

# The longest duration in each band, in seconds.
BANDS = (
    *(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
    *(MINUTE, 150, 300, 900, 1800, HOUR, 4 * HOUR, math.inf),
)


class Series(NamedTuple):
    """Each run is counted once in each series, so that no page has many rows to add up."""

    id: int
    step: int
    kept_for: int
    is_detailed: bool  # By class and by band.

    def start_of(self, moment: float) -> int:
        return int(moment // self.step * self.step)


_FOR_EVER = 10**12
BY_MINUTE = Series(1, MINUTE, 2 * HOUR, is_detailed=False)
BY_HOUR = Series(2, HOUR, 8 * DAY, is_detailed=False)
CLASSES_BY_HOUR = Series(3, HOUR, DAY + HOUR, is_detailed=True)
CLASSES_IN_ALL = Series(4, _FOR_EVER, _FOR_EVER, is_detailed=True)
ALL_SERIES = (BY_MINUTE, BY_HOUR, CLASSES_BY_HOUR, CLASSES_IN_ALL)

KEY = ("series", "start", "job_class", "outcome", "band")


class RunCount(models.Model):
    id = models.BigAutoField(primary_key=True)
    series = models.SmallIntegerField()
    start = models.BigIntegerField()  # In seconds since 1970.
    job_class = ExactNameField(max_length=190)
    outcome = ExactNameField(max_length=10)  # The state that the runs left their jobs in.
    band = models.SmallIntegerField()
    runs = models.BigIntegerField()
    seconds = models.FloatField()

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=KEY, name="activejob_runcount_key")]
