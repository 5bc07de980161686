"""The commands in the app's control topic. Every worker reads all of them, in a thread of its own."""

import asyncio
import threading
from collections.abc import Callable

from confluent_kafka import OFFSET_BEGINNING

from driftnest.schemas.commands import Command
from driftnest.worker.kafka.control import TIMEOUT_SECONDS, follow_control
from driftnest.worker.runtime.config import WorkerConfig


class CommandLog:
    """It is used, and `on_command` is called, on the event loop that created it."""

    def __init__(self, config: WorkerConfig, on_command: Callable[[], None]) -> None:
        self._config, self._on_command = config, on_command
        self.topic_id = ""  # none while there is no control topic
        self.commands: list[tuple[int, Command]] = []  # each with its offset
        self._caught_up = asyncio.Event()

    async def follow(self, topic_id: str) -> None:
        """Read the control topic that has this id from now on, and wait until its end is reached."""
        if topic_id != self.topic_id:
            self.topic_id, self.commands, self._caught_up = topic_id, [], asyncio.Event()
            if topic_id:
                arguments = asyncio.get_running_loop(), topic_id, self._caught_up
                threading.Thread(target=self._read, args=arguments, name="control", daemon=True).start()
        if topic_id:
            await asyncio.wait_for(self._caught_up.wait(), TIMEOUT_SECONDS)

    def stop(self) -> None:
        self.topic_id = ""

    def _read(self, loop: asyncio.AbstractEventLoop, topic_id: str, caught_up: asyncio.Event) -> None:
        for offset, entry, at_end in follow_control(self._config.kafka, self._config.app, OFFSET_BEGINNING):
            if self.topic_id != topic_id:
                return
            if isinstance(entry, Command):
                loop.call_soon_threadsafe(self._add, topic_id, offset, entry)
            elif at_end:
                loop.call_soon_threadsafe(caught_up.set)

    def _add(self, topic_id: str, offset: int, command: Command) -> None:
        # A reader whose topic is created again starts on the new one before the worker learns of it.
        if topic_id == self.topic_id and (not self.commands or offset > self.commands[-1][0]):
            self.commands.append((offset, command))
            self._on_command()
