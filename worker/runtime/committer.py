"""Makes each transaction: the outbox, with a checkpoint and perhaps a snapshot of each partition."""

import time
from collections.abc import Mapping

from driftnest.worker.runtime.desk import Desk
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.partition import Cut, Partition
from driftnest.worker.runtime.recovery import Recovery
from driftnest.worker.runtime.transactions import Transactions
from driftnest.worker.state.changelog import changelog_topic
from driftnest.worker.state.checkpoint import Place
from driftnest.worker.state.table import DiskError, unwritable

SNAPSHOT_SECONDS = 0.02  # Once a transaction's snapshots have taken this long, the rest wait for the next.


class Committer:
    def __init__(
        self,
        job: Job,
        desk: Desk,
        transactions: Transactions,
        recovery: Recovery,
        partitions: Mapping[Place, Partition],
    ) -> None:
        self._desk, self._transactions, self._partitions = desk, transactions, partitions
        self._changelog, self._changelog_id = changelog_topic(job.app), recovery.changelog_id
        self._data_dir = job.data_dir
        self._changelog_ends = {number: span.stop for number, span in recovery.changelog_spans.items()}

    async def commit(self, final: bool) -> None:
        try:
            await self._commit(final)
        except DiskError as error:
            raise unwritable(self._data_dir, error) from None

    async def _commit(self, final: bool) -> None:
        """No agent runs between taking the outbox and the cuts, so they describe the same moment."""
        outbox, cuts, meters = self._desk.swap_outbox(), self._cuts(final), self._desk.meters
        if not cuts:
            return
        for place, cut in cuts.items():
            outbox.add_state(place, cut.checkpoint, cut.draft.entries())
        began = time.monotonic()
        try:
            ends = await self._transactions.commit(outbox)
        except Exception:
            for place in cuts:
                meters[place].commit_failed()
            raise
        for place, cut in cuts.items():
            end = self._changelog_ends[place.partition] = ends[Place(self._changelog, place.partition)]
            self._partitions[place].committed(cut, end)
            meters[place].committed(time.monotonic() - began)
            if cut.head:
                meters[place].snapshotted(cut.seconds)

    def _cuts(self, final: bool) -> dict[Place, Cut]:
        cuts, spent = {}, 0.0
        for place, partition in self._partitions.items():
            snapshot = final or (spent < SNAPSHOT_SECONDS and partition.snapshot_due())
            if cut := partition.cut(snapshot, self._changelog_id, self._changelog_ends[place.partition]):
                cuts[place] = cut
                spent += cut.seconds
        return cuts
