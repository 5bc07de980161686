import random

import pytest

from driftnest.worker.alerts.consumer import EventRecord
from driftnest.worker.alerts.state import AlertState
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.settings.watch import EVENT_TYPES, PAGING_TYPES
from tests.alerts.app import event

MAX_AGE = 20


def record(offset, body, age=0):
    """One event is written each second."""
    return EventRecord(body, TopicPartition("app.drift", 0), offset, 1000 + offset, 1000 + offset - age)


def history(chance):
    bodies = []
    for episode in range(40):
        if chance.random() < 0.5:
            steps = [event(kind, episode=episode) for kind in ("data.gap", "data.restored")]
        else:
            reverts = chance.choice([None, chance.randrange(episode + 1) - 1])
            verdicts = (
                event("drift.temporary", episode=episode),
                event("drift.sustained", episode=episode, reverts=reverts),
            )
            steps = [event("drift.suspected", episode=episode), chance.choice(verdicts)]
        bodies += steps[: chance.choice([1, 2, 2])]
    return [record(offset, body, chance.choice([0, 0, 15, 99])) for offset, body in enumerate(bodies)]


def relayed(records, types, restarts):
    state, notifications = AlertState(types, MAX_AGE, None), []
    for each in records:
        if each.offset in restarts and state.offset_to_commit():
            offset, metadata = state.offset_to_commit()
            state = AlertState(types, MAX_AGE, metadata)
            assert all(state.restore(earlier, True) for earlier in records[offset : each.offset])
        assert not state.restore(each, True)
        notifications += state.expire(each.written) + state.take(each, True)
    return notifications + state.expire(records[-1].written + MAX_AGE)


@pytest.mark.parametrize("types", [PAGING_TYPES, EVENT_TYPES])
def test_restarts_change_no_notice_and_every_alert_ends_once(types):
    for seed in range(40):
        chance = random.Random(seed)
        records = history(chance)
        notifications = relayed(records, types, ())
        assert relayed(records, types, chance.sample(range(len(records)), 25)) == notifications
        fired = [notification.alert for notification in notifications if notification.status == "firing"]
        assert fired
        for alert in fired:
            assert [notification.status for notification in notifications if notification.alert is alert] == [
                "firing",
                "resolved",
            ]


def test_a_recreated_topic_is_not_taken_for_one_already_delivered():
    state = AlertState(PAGING_TYPES, MAX_AGE, None)
    state.take(record(50, event("data.gap")), True)
    restarted = AlertState(PAGING_TYPES, MAX_AGE, state.offset_to_commit()[1])
    assert not restarted.restore(
        EventRecord(event("data.gap"), TopicPartition("app.drift", 0), 0, 2000, 2000), True
    )
