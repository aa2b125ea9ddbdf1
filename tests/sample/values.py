"""Argument types of a project's own."""
import enum
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import models

from django_activejob import ArgumentSerializer


class Colour(enum.Enum):
    RED = "red"
    GREEN = (0, 255, 0)


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Size(models.TextChoices):
    SMALL = "s", "Small"
    LARGE = "l", "Large"


class Stars(models.IntegerChoices):
    ONE = 1
    FIVE = 5


class Point(NamedTuple):
    x: Any
    y: Any = 0


@dataclass
class Box:
    content: Any
    labels: list = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Sealed:
    content: Any


@dataclass
class Doubled:
    number: int

    def __post_init__(self):
        self.number *= 2
        self.half = self.number // 2


class Money:
    def __init__(self, amount, currency):
        self.amount, self.currency = Decimal(amount), currency

    def __eq__(self, other):
        return vars(self) == vars(other)


class MoneySerializer(ArgumentSerializer):
    type = Money
    name = "Billing::MoneySerializer"

    def serialize(self, value):
        return {"amount": value.amount, "currency": value.currency}

    def deserialize(self, data):
        if data["currency"] == "DEM":
            raise ValueError("That currency is gone.")
        return Money(data["amount"], data["currency"])
