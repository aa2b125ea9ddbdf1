"""The wait on which polling and timeouts depend."""
import signal
import threading

from django_activejob.core.bell import Bell
from tests.support.waiting import let_pass


def test_rings_before_a_wait_end_that_wait_alone():
    bell = Bell()

    bell.ring()
    bell.ring()

    assert [bell.wait(30), bell.wait(0.001)] == [True, False]


def test_a_wait_ends_though_its_thread_is_held_up_until_after_the_timeout():
    bell = Bell()
    previous = signal.signal(signal.SIGUSR1, lambda *details: let_pass(0.2))
    hold_up = threading.Timer(0.01, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    rescue = threading.Timer(10, bell.ring)

    hold_up.start()
    rescue.start()
    had_to_be_rescued = bell.wait(0.1)

    rescue.cancel()
    hold_up.join()
    signal.signal(signal.SIGUSR1, previous)
    assert not had_to_be_rescued
