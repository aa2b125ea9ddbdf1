"""The jobs' bodies. ``perform`` is the one that this heat is about."""
import time

from django.conf import settings

from arena.ledger import Ledger
from arena.models import Account

ACCOUNTS = 1000

ledger = Ledger(settings.LEDGER)
nothing = ledger.note


def load_and_save(number):
    account = Account.objects.get(pk=number % ACCOUNTS + 1)
    account.balance += 1
    account.save()
    ledger.note(number)


def wait(number):
    time.sleep(0.02)
    ledger.note(number)


perform = globals()[settings.BODY]
