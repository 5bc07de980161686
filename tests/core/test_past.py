"""The history and the event_log stay bounded, and stay true."""

import numpy as np
import pytest

from driftnest.core.explain.event_log import EventLog
from driftnest.core.explain.history import BIN, COUNT
from driftnest.core.interface.events import DriftEvent, Moment
from tests.pipeline.driving import drive, pipeline


@pytest.mark.parametrize("restless", [False, True])
def test_the_history_joins_bins_and_forgets_only_if_clusters_keep_changing(restless):
    random, subject = np.random.default_rng(0), pipeline("100")
    places = random.uniform(-300, 300, (150, 3)) if restless else np.zeros((150, 3))
    values = np.repeat(places, 200, axis=0) + random.normal(size=(30_000, 3))
    values[::2] = random.normal(100, 1, (15_000, 3))
    documents = [{"features": row} for row in values.tolist()]
    drive(subject, documents[:100])
    subject.model(b"").chain.history.most_rows = 64
    drive(subject, documents[100:], first_offset=100)
    chain = subject.model(b"").chain
    history = chain.history
    rows = history.rows[: history.length]
    assert len(rows) <= max(64, 4 * len(chain.period_stats.counts))
    assert history.stride > 1 or restless
    assert history.forgotten == 0 or restless
    assert rows[:, COUNT].sum() + history.forgotten == pytest.approx(30_000, abs=100)
    sizes = np.bincount(rows[:, BIN] - rows[0, BIN], rows[:, COUNT])
    assert set(sizes[1:-1]) == {100 * history.stride}


def event(kind, offset, episode, feature):
    at = Moment(offset, None)
    return DriftEvent(type=kind, at=at, summary="", episode=episode, since=at, causes=(), feature=feature)


@pytest.mark.parametrize("seed", range(5))
def test_a_full_event_log_still_knows_what_is_open_and_how_many_drifts_lasted(seed):
    random, event_log = np.random.default_rng(seed), EventLog(12)
    still_open, sustained = {}, 0
    for offset in range(600):
        feature = random.choice([None, None, None, *"abcdefghijklmnopqrstuvwxyz"[: 5 * seed + 1]])
        if feature in still_open:
            kind = "data.restored" if feature else random.choice(["drift.temporary", "drift.sustained"])
            episode = still_open.pop(feature)
        else:
            kind, still_open[feature] = "data.gap" if feature else "drift.suspected", offset
            episode = offset
        sustained += kind == "drift.sustained"
        event_log.add(event(kind, offset, episode, feature))
        for each in (event_log, EventLog(12, event_log.entries, event_log.dropped)):
            assert {entry.feature: entry.offset for entry in each.open.values()} == still_open
            assert each.count("drift.sustained") == sustained
        assert len(event_log.entries) <= 12 + len(still_open)
        assert len(event_log.entries) + event_log.dropped.total() == offset + 1
