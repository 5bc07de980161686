"""One assignment of partitions, from the first fence to the last commit.

1. Fence the earlier owners.
2. Read each partition's checkpoint, and load the snapshot that it names. If an input has just been given a
   repartition topic, replay it, hand its models over, and go back to 1.
3. The agents replay up to the checkpoint with no output, and put later outputs in the outbox.
4. Commit the outbox, the checkpoints and any snapshots in one transaction, again and again.
5. After any failure, forget what is not known to be committed, and go back to 1.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import faust

from driftnest.worker.kafka.topics import TopicPartition, repartition_topic
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.runtime.committer import Committer
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.dispatcher import BatchDispatcher, wait_for
from driftnest.worker.runtime.faults import (
    DISK_FAILURES,
    KAFKA_FAILURES,
    describe,
    hanging_transaction_error,
    raise_if_fatal,
)
from driftnest.worker.runtime.handover import hand_over
from driftnest.worker.runtime.hooks.transport import connection
from driftnest.worker.runtime.partition_task import PartitionTask
from driftnest.worker.runtime.recovery import Recovery
from driftnest.worker.runtime.topic_watch import TopicWatch
from driftnest.worker.runtime.topics import AppTopics, partitions_of, prepare_topics
from driftnest.worker.runtime.transactions import TRANSACTION_TIMEOUT_SECONDS, Transactions, fenced
from driftnest.worker.state.changelog import OpenTransaction
from driftnest.worker.state.table import PartitionStore

log = logging.getLogger(__name__)

T = TypeVar("T")
RETRY_SECONDS = 1  # A worker learns within this time that it has lost its partitions.
WATCH_SECONDS = 3
RESTART_SECONDS = 5
HANGING_SECONDS = TRANSACTION_TIMEOUT_SECONDS + 30
IDLE_SECONDS = 0.5
REPLAY_POLL_SECONDS = 0.05


@dataclass
class WorkerContext:
    """What lasts from one assignment to the next."""

    config: WorkerConfig
    admin: KafkaAdmin
    app: faust.App
    table: faust.Table
    dispatcher: BatchDispatcher
    topic_watch: TopicWatch
    reusable: dict[TopicPartition, PartitionTask] = field(default_factory=dict)
    # One thread, so that a recovery that is given up ends before the next begins.
    _executor: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "recovery"))
    _open_stores: set[int] = field(default_factory=set)

    async def run_blocking(self, blocking: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, blocking, *arguments)

    def keep_only(self, tps: list[TopicPartition]) -> None:
        self.dispatcher.assign(tps)
        self.reusable = {tp: each for tp, each in self.reusable.items() if tp in tps}
        numbers = {tp.partition for tp in tps}
        for number in self._open_stores - numbers:
            self._executor.submit(PartitionStore(self.table, number).close)
        self._open_stores = numbers


class PartitionAssignment:
    def __init__(self, context: WorkerContext, tps: list[TopicPartition]) -> None:
        self._context, self._config, self._dispatcher = context, context.config, context.dispatcher
        self._tps, self._membership = tps, context.app.consumer.membership
        self.problem: str | None = "recovering its partitions"
        self._ending = self._restarting = False
        self._deadline: asyncio.Timeout | None = None  # of the last commit; None while recovering
        self._failure: BaseException | None = None
        context.keep_only(tps)
        self.task = asyncio.create_task(self._run())

    async def end(self, timeout: float) -> None:
        """Commit and snapshot, if that can be done in time. Nothing is lost if it cannot."""
        self._ending = True
        self.restart(timeout)
        if not self._deadline:
            self.task.cancel()
        await asyncio.wait([self.task])

    def restart(self, timeout: float = RESTART_SECONDS) -> None:
        """Commit and snapshot, then look at the topics and offsets again."""
        self._restarting = True
        self._dispatcher.has_work.set()
        if self._deadline and not self._deadline.expired():
            soon = asyncio.get_running_loop().time() + timeout
            self._deadline.reschedule(min(soon, self._deadline.when() or soon))

    def invalidate(self, failure: BaseException) -> None:
        """A batch failed half way, so nothing in memory may be committed."""
        self._failure = failure
        self._dispatcher.close()
        self.restart()

    async def _run(self) -> None:
        unblocked_at = time.monotonic()
        while not self._ending:
            try:
                await self._serve()
                unblocked_at = time.monotonic()
            except (*KAFKA_FAILURES, *DISK_FAILURES) as failure:
                raise_if_fatal(failure, self._config.app)
                if not isinstance(failure, OpenTransaction):
                    unblocked_at = time.monotonic()
                elif time.monotonic() - unblocked_at > HANGING_SECONDS:
                    raise hanging_transaction_error(failure) from None
                self._report_problem(describe(failure))
                if not self._ending:
                    await asyncio.sleep(RETRY_SECONDS)

    async def _serve(self) -> None:
        context, settings, began = self._context, self._config.worker, time.monotonic()
        self._restarting, self._failure = False, None
        # The broker that the admin client talks to may have gone since it was last used.
        await context.run_blocking(context.admin.reconnect)
        app_topics = await context.run_blocking(
            prepare_topics, context.admin, settings.topics, settings.topic_wait, self._config.pipeline
        )
        tps = sorted(set(self._tps) & set(app_topics.tps))
        if not tps or not self._holds_whole_inputs(app_topics):
            self.problem = "waiting for the group to regroup its input" if tps else None
            await self._watch(app_topics, [])
            return
        async with fenced(connection(context.app), self._membership, tps) as transactions:
            recovery, _ = await asyncio.gather(
                context.run_blocking(Recovery, self._config, context.admin, context.table, app_topics, tps),
                self._dispatcher.control.follow(app_topics.control_id),
            )
            watching = asyncio.create_task(self._watch(app_topics, recovery.unused))
            try:
                if tasks := await context.run_blocking(recovery.to_hand_over):
                    await self._hand_over(tasks, recovery, transactions)
                else:
                    await self._label(recovery, transactions, began)
            finally:
                self._deadline = None
                self._dispatcher.close()
                watching.cancel()

    def _holds_whole_inputs(self, app_topics: AppTopics) -> bool:
        """Whether it has all or none of each input that is regrouped, with the first partition it goes to."""
        for name, topic in app_topics.inputs.items():
            if (target := repartition_topic(self._config.app, name)) in app_topics.repartitions:
                together = {*partitions_of({name: topic}), TopicPartition(target, 0)}
                if not (together.isdisjoint(self._tps) or together <= set(self._tps)):
                    return False
        return True

    async def _label(self, recovery: Recovery, transactions: Transactions, began: float) -> None:
        context = self._context
        reusable, context.reusable = context.reusable, {}
        partitions = await context.run_blocking(recovery.partitions, reusable)
        self._dispatcher.open(partitions, await context.run_blocking(recovery.forwarders), began)
        self.problem = None
        committer = Committer(self._config, self._dispatcher, transactions, recovery)
        async with asyncio.timeout(None) as self._deadline:
            await self._commit_until_restart(committer)
        context.reusable = {tp: each for tp, each in partitions.items() if each.is_committed}

    async def _hand_over(
        self, tasks: list[PartitionTask], recovery: Recovery, transactions: Transactions
    ) -> None:
        context, dispatcher = self._context, self._dispatcher
        context.reusable = {}
        for task in tasks:
            task.replay_only = True
        dispatcher.open({task.tp: task for task in tasks}, [], time.monotonic())
        while not self._restarting and not all(task.live for task in tasks):
            await asyncio.sleep(REPLAY_POLL_SECONDS)
        dispatcher.close()
        if self._failure:
            raise self._failure
        if not self._restarting:
            ends = {number: each.stop for number, each in recovery.changelog_ranges.items()}
            arguments = self._config, context.admin, tasks, recovery.app_topics, ends
            await transactions.commit(await context.run_blocking(hand_over, *arguments))

    async def _commit_until_restart(self, committer: Committer) -> None:
        dispatcher, settings = self._dispatcher, self._config.worker
        while not self._restarting:
            began = time.monotonic()
            await committer.commit(final=False)
            rest = began + settings.commit_interval - time.monotonic()
            await wait_for(dispatcher.has_work, lambda: self._restarting or dispatcher.must_commit, rest)
            await wait_for(
                dispatcher.has_work,
                lambda: self._restarting or dispatcher.has_uncommitted or dispatcher.must_commit,
                IDLE_SECONDS,
            )
        if self._failure:
            raise self._failure
        dispatcher.close()
        await committer.commit(final=True)

    async def _watch(self, app_topics: AppTopics, unused: list[TopicPartition]) -> None:
        """Poll for topics that change, partitions that no worker holds, and brokers that do not answer."""
        app, watch = self._context.app, self._context.topic_watch
        idle = set(self._tps).isdisjoint(app_topics.tps)
        while True:
            owners = app.assignor.owners()
            mine = {owners.get(tp) for tp in self._tps}
            unheld = owners.keys() < set(app_topics.tps) or not self._holds_whole_inputs(app_topics)
            if unheld or mine - {str(app.conf.canonical_url)}:
                app.consumer.rejoin()
            await asyncio.sleep(RETRY_SECONDS if unused else WATCH_SECONDS)
            try:
                if await asyncio.to_thread(watch.has_news, app_topics, unused):
                    return self.restart()
                await asyncio.to_thread(watch.purge, self._dispatcher.snapshot_offsets())
                if self._deadline or idle:
                    self.problem = None
            except KAFKA_FAILURES as failure:
                self._report_problem(describe(failure))

    def _report_problem(self, cause: str) -> None:
        problem = f"recovering from a failure ({cause})"
        if problem != self.problem:
            log.warning("The worker is %s. Nothing is lost.", problem)
        self.problem = problem
