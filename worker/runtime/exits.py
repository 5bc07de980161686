"""Ways out of the process that work whatever else is stuck."""

import faulthandler
import os
import signal
import sys
import threading
import time

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def exit_on_signals() -> None:
    """For the time before any partition is held. A container's first process has no default handlers."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))


def exit_within(seconds: float, code: int) -> None:
    timer = threading.Timer(seconds, os._exit, [code])
    timer.daemon = True
    timer.start()


class Watchdog:
    """Unless it is reset in time, it prints every thread's stack and exits with code 1.

    It needs neither the event loop nor the interpreter's lock, so it also ends a kernel that never returns.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._reset_at: float | None = None

    def reset(self) -> None:
        self._reset_at = time.monotonic()
        faulthandler.dump_traceback_later(self._timeout, exit=True, file=sys.stderr)

    def note_progress(self) -> None:
        """Reset it, if it has been started, from work that keeps the event loop waiting."""
        if self._reset_at is not None:
            self.reset()

    def problem(self) -> str | None:
        """Why liveness should fail, once half of the timeout has passed."""
        waited = time.monotonic() - (self._reset_at or time.monotonic())
        return f"an agent has been stuck for {waited:.0f} s" if waited > self._timeout / 2 else None
