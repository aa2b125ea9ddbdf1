"""Cut off connections that wait for an answer which will never come.

A proxy or a firewall can go silent with its sockets open. A slow query looks the same from here, so
the watchdog asks the server, over a second connection, whether it is working on anything.
"""
import time
from collections import defaultdict
from typing import Any, Sequence

from django import db

from django_activejob.adapters.connections import server_sessions, sockets
from django_activejob.adapters.connections.call_tracking import Line
from django_activejob.models.base import job_connection
from django_activejob.models.locking import prepare_for_queue
from django_activejob.worker.chores import Chore, ChoreThread
from django_activejob.worker.periods import Periods

# The worker's own statements are all short, so after so many times its patience it starts afresh.
MOST_PATIENCES = 10


class Watchdog(ChoreThread):
    def __init__(self) -> None:
        self._periods = Periods()
        super().__init__("watchdog", Chore(self._look, self._periods.patience / 4))
        self._watched: dict[Line, float] = {}  # Each, and when the server was last asked about it.

    def watch_job_lines(self, lines: Sequence[Line]) -> None:
        for line in lines:
            self._watch(line, connect_timeout=self._periods.lost_after)

    def watch_queue_line(self) -> Line:
        """For the calling thread, which is to run no job."""
        line = Line.of(job_connection())
        line.is_expendable, line.on_connect = True, prepare_for_queue
        self._watch(line, connect_timeout=self._periods.patience)
        return line

    def _watch(self, line: Line, connect_timeout: float) -> None:
        if line.connection.vendor in server_sessions.VENDORS:
            sockets.guard(line.connection, connect_timeout)
            self._watched[line] = 0

    def _look(self) -> None:
        late: dict[str, dict[Line, float]] = defaultdict(dict)
        for line, asked_at in self._watched.copy().items():
            since = line.waiting_since
            if time.monotonic() - max(since, asked_at) > self._patience_with(line):
                late[line.connection.alias][line] = since
        for lines in late.values():
            self._ask_about(lines)
            self._watched.update(dict.fromkeys(lines, time.monotonic()))

    def _patience_with(self, line: Line) -> float:
        return self._periods.patience if line.is_expendable else max(self._periods.lost_after, 2)

    def _ask_about(self, lines: dict[Line, float]) -> None:
        connection: Any = next(iter(lines)).connection
        try:
            with server_sessions.server_of(connection, self._periods.patience) as server:
                for line, since in lines.items():
                    self._judge(line, since, server)
        except db.Error:
            for line, since in lines.items():
                self._judge(line, since, server=None)

    def _judge(self, line: Line, since: float, server: server_sessions.Server | None) -> None:
        session, patience = line.session, self._patience_with(line)
        if line.is_connecting or not (server and session and server.knows(session)):
            # With no word from the server, a job's statement gets the benefit of the doubt.
            if (line.is_expendable or line.is_connecting) and line.waiting_since == since:
                sockets.sever(line.connection)
            return
        is_hopeless = line.is_expendable and time.monotonic() - since > MOST_PATIENCES * patience
        if is_hopeless or not server.is_working_for(session, within=patience / 2):
            if line.waiting_since == since:
                sockets.sever(line.connection)
                server.end(session)
