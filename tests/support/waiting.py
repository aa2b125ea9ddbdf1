import time


def wait_until(condition, timeout=30):
    """Poll until the condition holds, and return its value."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {timeout} s: {condition}"
        time.sleep(pause)
        pause = min(pause * 1.2, 0.1)
    return value


def let_pass(seconds):
    """Only for a fault whose length is the point, and for showing that nothing happens."""
    time.sleep(seconds)
