"""What happens after an order is placed. Start reading at ``fulfil``."""
import time
from datetime import timedelta
from urllib.error import URLError

from django.core.mail import send_mail

from django_activejob import ApplicationJob, DeserializationError, discard_on, retry_on

from . import carrier
from .models import Order

TAX_CODES = {"teapot": "6912", "kettle": "8516"}


def fulfil(order: Order) -> None:
    SendReceipt.perform_later(order)
    BookShipment.perform_later(order)
    WriteInvoice.perform_later(order)
    AskForReview.set(wait=timedelta(days=3)).perform_later(order)


@discard_on(DeserializationError)
class OrderJob(ApplicationJob):
    """Rules are inherited: when an order is deleted, all of its jobs are discarded."""


class SendReceipt(OrderJob):
    queue_name = "mail"

    def perform(self, order: Order) -> None:
        send_mail("Your receipt", f"Thank you for buying a {order.product}.", None, [order.email])


@retry_on(carrier.RateLimited, wait=lambda executions, error: error.retry_after, attempts=None)
@retry_on(URLError, wait="polynomially_longer", attempts=10)
class BookShipment(OrderJob):
    """Waits for as long as the carrier asks, and backs off when the carrier is down."""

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


class Engrave(OrderJob):
    """It is slow. Start it from the admin's list of orders, and cancel it on the Workers page."""

    def perform(self, order: Order) -> None:
        time.sleep(300)
