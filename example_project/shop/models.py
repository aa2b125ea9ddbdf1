from django.db import models


class Order(models.Model):
    class Product(models.TextChoices):
        TEAPOT = "teapot", "Teapot"
        KETTLE = "kettle", "Kettle"
        SAMOVAR = "samovar", "Samovar (has no tax code, so its invoice fails)"

    email = models.EmailField()
    product = models.CharField(max_length=20, choices=Product.choices, default=Product.TEAPOT)
    tracking_code = models.CharField(max_length=20, blank=True)

    def __str__(self) -> str:
        return f"Order {self.pk}: a {self.product}"
