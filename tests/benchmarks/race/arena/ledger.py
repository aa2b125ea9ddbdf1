"""How often each job has run, and when. In shared memory, where writing costs next to nothing."""
import mmap
import time

_SLOT_BYTES = 16


class Ledger:
    def __init__(self, path):
        with open(path, "r+b") as file:
            slots = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self.runs, self.times = slots[::2], slots[1::2]

    @classmethod
    def create(cls, path, jobs):
        path.write_bytes(bytes(jobs * _SLOT_BYTES))
        return cls(path)

    def note(self, number):
        self.runs[number] += 1
        self.times[number] = time.monotonic()

    def is_full(self):
        return self.runs[-1] and all(self.runs)
