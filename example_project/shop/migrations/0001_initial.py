from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("email", models.EmailField(max_length=254)),
                (
                    "product",
                    models.CharField(
                        choices=[
                            ("teapot", "Teapot"),
                            ("kettle", "Kettle"),
                            ("samovar", "Samovar (has no tax code, so its invoice fails)"),
                        ],
                        default="teapot",
                        max_length=20,
                    ),
                ),
                ("tracking_code", models.CharField(blank=True, max_length=20)),
            ],
        ),
    ]
