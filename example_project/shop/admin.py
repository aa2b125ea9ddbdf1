from django.contrib import admin

from django_activejob.admin import RelatedJobsMixin, enqueue_action

from .jobs import Engrave, SendReceipt
from .models import Order


@admin.register(Order)
class OrderAdmin(RelatedJobsMixin, admin.ModelAdmin):
    list_display = ["__str__", "email", "tracking_code"]
    actions = [enqueue_action(SendReceipt, "Send the receipt again"), enqueue_action(Engrave)]
