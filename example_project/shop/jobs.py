"""What happens after an order is placed. Start reading at ``fulfil``."""
import time
from datetime import timedelta
from urllib.error import URLError

from django.core.mail import send_mail

from django_activejob import (
    ApplicationJob,
    Batch,
    DeserializationError,
    debounce,
    discard_on,
    limit_concurrency,
    perform_all_later,
    recurring,
    retry_on,
    throttle,
    unique,
)

from . import carrier
from .models import Order

TAX_CODES = {"teapot": "6912", "kettle": "8516"}


def fulfil(order: Order) -> None:
    SendReceipt.perform_later(order)
    BookShipment.perform_later(order)
    WriteInvoice.perform_later(order)
    AskForReview.set(wait=timedelta(days=3)).perform_later(order)
    CountSales.perform_later()


@discard_on(DeserializationError)
class OrderJob(ApplicationJob):
    """Rules are inherited: when an order is deleted, all of its jobs are discarded."""


class SendReceipt(OrderJob):
    queue_name = "mail"

    def perform(self, order: Order) -> None:
        send_mail("Your receipt", f"Thank you for buying a {order.product}.", None, [order.email])


@retry_on(carrier.RateLimited, wait=lambda executions, error: error.retry_after, attempts=None)
@retry_on(URLError, wait="polynomially_longer", attempts=10)
@throttle(5, per=timedelta(seconds=1))
class BookShipment(OrderJob):
    """Keeps to the carrier's rate, waits as long as that asks, and backs off when it is down."""

    def perform(self, order: Order) -> None:
        order.tracking_code = carrier.book(order.pk)
        order.save(update_fields=["tracking_code"])


class WriteInvoice(OrderJob):
    """No rule covers a missing tax code, so the job fails. Correct the order, and retry it."""

    track_status = True

    def perform(self, order: Order) -> dict[str, str]:
        return {"invoice": f"INV-{order.pk:05}", "tax_code": TAX_CODES[order.product]}


class AskForReview(OrderJob):
    queue_name = "mail"

    def perform(self, order: Order) -> None:
        send_mail("How was it?", f"Tell us about your {order.product}.", None, [order.email])


@limit_concurrency(to=1)
class Engrave(OrderJob):
    """It is slow, and there is one engraver. Start it from the admin's list of orders.

    Stop the demo and start it again, and the job goes on from the letter that it had reached.
    """

    def perform(self, order: Order) -> None:
        self.step("polish", time.sleep, 1)
        letters = list(enumerate(f"For {order.email}, with thanks. " * 20, start=1))
        for done, _ in self.iterate("letters", letters):
            time.sleep(0.5)
            self.report_progress(done, len(letters))


@debounce(1, longest=30)
class CountSales(ApplicationJob):
    """A rush of orders leads to one count."""

    def perform(self) -> None:
        print(f"The shop has {Order.objects.count()} orders.")


@recurring("0 2 * * *", time_zone="Europe/Berlin")
@unique(until="finished")
class CloseTheBooks(ApplicationJob):
    """Run it from the Schedules page, and follow it on the Batches page."""

    def perform(self) -> None:
        closed, stuck = TellTheOwner("The books are closed"), TellTheOwner("An invoice has failed")
        with Batch("The day's invoices", on_success=closed, on_failure=stuck):
            perform_all_later(WriteInvoice(order) for order in Order.objects.iterator())


class TellTheOwner(ApplicationJob):
    queue_name = "mail"

    def perform(self, news: str) -> None:
        counts = self.batch.counts()
        send_mail(
            news, f"{counts.succeeded} of {counts.total} are written.", None, ["owner@example.com"]
        )
