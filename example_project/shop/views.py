from django.db import transaction
from django.forms import modelform_factory
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from .jobs import fulfil
from .models import Order

OrderForm = modelform_factory(Order, fields=["email", "product"])


def order_page(request: HttpRequest) -> HttpResponse:
    form = OrderForm(request.POST or None)
    if form.is_valid():
        # The order and its jobs are saved together, or not at all.
        with transaction.atomic():
            fulfil(form.save())
        return redirect("/")
    orders = Order.objects.order_by("-pk")[:10]
    return render(request, "shop/order_page.html", {"form": form, "orders": orders})
