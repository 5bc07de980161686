"""Makes each transaction: the outbox, with a checkpoint and perhaps a snapshot of each partition."""

import itertools
import time

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.dispatcher import BatchDispatcher
from driftnest.worker.runtime.faults import InputGrew
from driftnest.worker.runtime.partition_task import PendingCommit
from driftnest.worker.runtime.recovery import Recovery
from driftnest.worker.runtime.transactions import Transactions
from driftnest.worker.state.changelog import changelog_topic
from driftnest.worker.state.table import DiskError, unwritable_error

SNAPSHOT_SECONDS = 0.02  # Once a transaction's snapshots have taken this long, the rest wait for the next.


class Committer:
    def __init__(
        self,
        config: WorkerConfig,
        dispatcher: BatchDispatcher,
        transactions: Transactions,
        recovery: Recovery,
    ) -> None:
        """Create it once the dispatcher is open."""
        self._dispatcher, self._transactions, self._inputs = (
            dispatcher,
            transactions,
            recovery.app_topics.inputs,
        )
        self._partitions, self._forwarders = dispatcher.partitions, set(dispatcher.forwarders.values())
        self._changelog, self._changelog_id = changelog_topic(config.app), recovery.changelog_id
        self._data_dir = config.data_dir
        self._changelog_ends = {number: each.stop for number, each in recovery.changelog_ranges.items()}

    async def commit(self, final: bool) -> None:
        try:
            await self._commit(final)
        except DiskError as error:
            raise unwritable_error(self._data_dir, error) from None

    async def _commit(self, final: bool) -> None:
        """No agent runs between taking the outbox and the checkpoints, so both cover the same records."""
        outbox, meters = self._dispatcher.swap_outbox(), self._dispatcher.meters
        pending_commits = self._prepare(final)
        forwarded = {each: each.uncommitted() for each in self._forwarders}
        if not pending_commits and not any(forwarded.values()):
            return
        for tp, pending in pending_commits.items():
            outbox.add_state(tp, pending.checkpoint, pending.writes.entries())
        for tp, checkpoint in itertools.chain.from_iterable(map(dict.items, forwarded.values())):
            outbox.add_state(tp, checkpoint, ())
        began = time.monotonic()
        try:
            await self._check_keys_have_not_moved()
            ends = await self._transactions.commit(outbox)
        except Exception:
            for tp in pending_commits:
                meters[tp].commit_failed()
            raise
        for tp, pending in pending_commits.items():
            end = self._changelog_ends[tp.partition] = ends[TopicPartition(self._changelog, tp.partition)]
            self._partitions[tp].committed(pending, end)
            meters[tp].committed(time.monotonic() - began)
            if pending.head:
                meters[tp].snapshotted(pending.seconds)
        for forwarder, checkpoints in forwarded.items():
            forwarder.committed(checkpoints)

    async def _check_keys_have_not_moved(self) -> None:
        """When an input grows, producers can learn of it first, and send keys away from their models."""
        topics = {tp.topic for tp, each in self._partitions.items() if each.keys_came_or_went}
        for partition in self._partitions.values():
            partition.keys_came_or_went = False
        for topic, partitions in (await self._transactions.partition_counts(topics)).items():
            if partitions > self._inputs[topic].partitions:
                raise InputGrew(topic)

    def _prepare(self, final: bool) -> dict[TopicPartition, PendingCommit]:
        pending_commits, spent = {}, 0.0
        for tp, partition in self._partitions.items():
            snapshot = final or (spent < SNAPSHOT_SECONDS and partition.snapshot_due())
            changelog_end = self._changelog_ends[tp.partition]
            if pending := partition.prepare_commit(snapshot, self._changelog_id, changelog_end):
                pending_commits[tp] = pending
                spent += pending.seconds
        return pending_commits
