"""Child processes that never outlive this one."""

import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"
_LOG_TAIL_LINES = 12
# Its input ends when this process does, even by SIGKILL. It then ends its own process group.
_GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class Child:
    """Runs in a process group of its own, so Ctrl-C reaches only the parent, which sets the order."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self._log = log
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                process_group=self._guard.pid,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def log_tail(self) -> str:
        """The end of its output, without the frames of stack traces."""
        lines = [line for line in self.output().splitlines() if not line.startswith(("\t", "  "))]
        return "\n".join(lines[-_LOG_TAIL_LINES:])

    def stop(self, timeout: float) -> None:
        """SIGTERM, and SIGKILL if it has not ended after `timeout` seconds."""
        try:
            self.process.terminate()
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate()
        self.process.wait()


def interrupt_on_signals() -> None:
    """SIGTERM and a closed terminal then unwind as Ctrl-C does, so children stop and their folders go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def free_port(wanted: int = 0) -> int:
    """`wanted`, or any port if that is 0. Raises OSError if it is taken."""
    with socket.create_server((LOOPBACK, wanted)) as probe:
        return probe.getsockname()[1]
