from django.contrib import admin
from django.urls import path
from shop import carrier, views

urlpatterns = [
    path("", views.order_page),
    path("carrier/bookings/", carrier.bookings),
    path("admin/", admin.site.urls),
]
