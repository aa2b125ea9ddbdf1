"""A list that a test and its jobs share, across processes and outside any transaction."""
import json
import os

from tests.support.waiting import wait_until


def write(entry, page=""):
    with open(os.environ["TEST_LEDGER"] + page, "a") as file:
        file.write(json.dumps(entry) + "\n")


def read(page=""):
    with open(os.environ["TEST_LEDGER"] + page, "a+") as file:
        file.seek(0)
        return [json.loads(line) for line in file if line.endswith("\n")]


def wait_for(*entries):
    wait_until(lambda: all(entry in read() for entry in entries))
