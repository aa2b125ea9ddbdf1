import uuid

from django.db import models


class Order(models.Model):
    name = models.CharField(max_length=100, default="")


class ProxyOrder(Order):
    class Meta:
        proxy = True


class Ticket(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)


class SeasonTicket(Ticket):
    pass


class Page(models.Model):
    path = models.CharField(primary_key=True, max_length=100)
    title = models.CharField(max_length=100, default="")


class Holiday(models.Model):
    day = models.DateField(primary_key=True)


class Shift(models.Model):
    length = models.DurationField(primary_key=True)


class Price(models.Model):
    amount = models.DecimalField(primary_key=True, max_digits=8, decimal_places=2)


class PublishedOnly(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(is_published=True)


class Article(models.Model):
    is_published = models.BooleanField(default=False)

    objects = PublishedOnly()


class Tally(models.Model):
    number = models.IntegerField()
