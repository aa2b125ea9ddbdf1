import signal
import socket
import subprocess
import sys
import time
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand, CommandError, call_command

from shop.jobs import SendReceipt, fulfil
from shop.models import Order


class Command(BaseCommand):
    help = "Places a few orders, then runs the web server and a worker until Ctrl-C."

    def handle(self, *args: Any, **options: Any) -> None:
        if is_listening():
            raise CommandError(f"{settings.SHOP_ADDRESS} is in use. Try: make demo PORT=8001")
        call_command("migrate", verbosity=0)
        place_orders()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        processes = [start("runserver", "--noreload", settings.SHOP_ADDRESS)]
        try:
            while processes[0].poll() is None and not is_listening():
                time.sleep(0.05)
            self.stdout.write(
                f"\n  Shop:   http://{settings.SHOP_ADDRESS}/"
                f"\n  Admin:  http://{settings.SHOP_ADDRESS}/admin/activejob/jobrecord/overview/"
                "\n  Login:  admin, with the password admin\n\n"
            )
            self.stdout.flush()
            if settings.QUEUE_ADAPTER != "async":  # That runs jobs in the web server.
                processes.append(start("runjobs", "--verbosity", "0"))
            processes[-1].wait()
        except KeyboardInterrupt:
            pass
        finally:
            for process in processes:
                process.terminate()
                process.wait()


def place_orders() -> None:
    if not User.objects.filter(username="admin").exists():
        User.objects.create_superuser("admin", password="admin")
    for product in ["teapot", "kettle", "samovar", "teapot", "samovar"]:
        fulfil(Order.objects.create(email="customer@example.com", product=product))
    cancelled = Order.objects.create(email="customer@example.com")
    SendReceipt.perform_later(cancelled)
    cancelled.delete()


def start(*arguments: str) -> subprocess.Popen:
    return subprocess.Popen([sys.executable, settings.BASE_DIR / "manage.py", *arguments])


def is_listening() -> bool:
    host, port = settings.SHOP_ADDRESS.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0
