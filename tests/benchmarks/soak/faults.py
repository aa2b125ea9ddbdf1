"""What the soak does to its workers and its database."""
import os
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress

from django.db import connections

from tests.support.processes import children_of
from tests.support.waiting import let_pass

LOST_AFTER = 3
SHAPES = [("--processes=2", "--threads=1"), ("--processes=1", "--threads=4")] * 2


class Faults:
    def __init__(self, project, chance):
        self._project, self._chance = project, chance
        project.lose_workers_after(LOST_AFTER)
        self.workers = list(map(self._start, range(len(SHAPES))))
        self.counts = Counter()
        self.hits = defaultdict(list)  # When each process was killed, frozen or stopped.
        self.outages = []  # From when to when the database or Redis could not be written.

    def strike(self):
        kinds = [self.kill_process] * 3 + [self.kill_tree, self.kill_supervisor, self.stop]
        kinds += [self.stop_twice, self.freeze]
        if hasattr(self._project.server, "stop"):
            kinds += [self.restart_server, self.crash_server, self.end_sessions]
        if hasattr(self._project, "redis_server"):
            kinds += [self.restart_redis, self.crash_redis]
        kind = self._chance.choice(kinds)
        self.counts[kind.__name__] += 1
        kind(self._chance.randrange(len(self.workers)))

    def kill_process(self, index):
        if pids := children_of(self.workers[index].pid):
            with suppress(ProcessLookupError):
                os.kill(pid := self._chance.choice(pids), signal.SIGKILL)
                self._hit([pid])

    def kill_tree(self, index):
        self._replace(index, lambda worker: worker.signal_group(signal.SIGKILL), codes=[-9])

    def kill_supervisor(self, index):
        self._replace(index, lambda worker: worker.signal(signal.SIGKILL), codes=[-9])

    def stop(self, index):
        self._replace(index, lambda worker: worker.signal(signal.SIGTERM), codes=[0])

    def stop_twice(self, index):
        def twice(worker):
            worker.signal(signal.SIGTERM)
            worker.wait_for_output("Stopping.")
            worker.signal(signal.SIGTERM)

        self._replace(index, twice, codes=[0, -15])  # The second may come as Python shuts down.

    def freeze(self, index):
        worker, began = self.workers[index], time.monotonic()
        worker.signal_group(signal.SIGSTOP)
        self._hit(children_of(worker.pid))
        let_pass(self._chance.uniform(0.2, 2 * LOST_AFTER))
        worker.signal_group(signal.SIGCONT)
        self.outages.append((began, time.monotonic()))  # It may have held a lock.

    def restart_server(self, index):
        self._interrupt(self._project.server)

    def crash_server(self, index):
        self._interrupt(self._project.server, self._project.server.crash_signal)

    def restart_redis(self, index):
        self._interrupt(self._project.redis_server)

    def crash_redis(self, index):
        self._interrupt(self._project.redis_server, signal.SIGKILL)

    def end_sessions(self, index):
        began = time.monotonic()
        connections.close_all()
        self._project.server.end_sessions()
        self.outages.append((began, time.monotonic()))

    def _interrupt(self, server, stop_signal=None):
        began = time.monotonic()
        with server.stopped(stop_signal):
            let_pass(self._chance.uniform(0, 2 * LOST_AFTER))
        self.outages.append((began, time.monotonic()))

    def _replace(self, index, end, codes):
        worker = self.workers[index]
        worker.signal(signal.SIGSTOP)  # So that it starts no process which is not counted.
        pids = children_of(worker.pid)
        worker.signal(signal.SIGCONT)
        end(worker)
        self._hit(pids)
        assert worker.wait() in codes, worker.output
        self.workers[index] = self._start(index)

    def _hit(self, pids):
        for pid in pids:
            self.hits[pid].append(time.monotonic())

    def _start(self, index):
        return self._project.start_worker("--shutdown-timeout=1", *SHAPES[index])
