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
    state, notifications = AlertState(MAX_AGE, None), []
    for each in records:
        if each.offset in restarts and state.offset_to_commit():
            offset, metadata = state.offset_to_commit()
            state = AlertState(MAX_AGE, metadata)
            assert all(
                state.restore(earlier, earlier.event["type"] in types)
                for earlier in records[offset : each.offset]
            )
        assert not state.restore(each, True)
        notifications += state.expire(each.written) + state.take(each, each.event["type"] in types)
    return notifications + state.expire(records[-1].written + MAX_AGE)


@pytest.mark.parametrize("types", [PAGING_TYPES, EVENT_TYPES])
def test_restarts_change_no_notice_and_every_alert_ends_once_but_for_open_gaps(types):
    for seed in range(40):
        chance = random.Random(seed)
        records = history(chance)
        notifications = relayed(records, types, ())
        assert relayed(records, types, chance.sample(range(len(records)), 25)) == notifications
        fired = [notification.alert for notification in notifications if notification.status == "firing"]
        assert fired
        restored = {each.event["episode"] for each in records if each.event["type"] == "data.restored"}
        for alert in fired:
            is_open = alert.event["type"] == "data.gap" and alert.event["episode"] not in restored
            statuses = [notification.status for notification in notifications if notification.alert is alert]
            assert statuses == (["firing"] if is_open else ["firing", "resolved"])


def test_a_watch_that_starts_late_pages_for_the_old_gaps_that_are_still_open_and_only_those():
    state, late = AlertState(MAX_AGE, None), 1000 + 10 * MAX_AGE
    bodies = [event("data.gap", episode=1), event("data.gap", episode=2), event("data.restored", episode=1)]
    records = [*map(record, range(3), bodies), record(3, event("data.gap", episode=3), age=99)]
    assert state.expire(late) == []
    assert [state.take(each, each.event["type"] == "data.gap") for each in records] == [[]] * 4
    assert state.offset_to_commit() is None
    assert [(each.status, each.alert, each.expires) for each in state.catch_up()] == [
        ("firing", records[1], None)
    ]
    offset, metadata = state.offset_to_commit()
    state = AlertState(MAX_AGE, metadata)
    assert all(state.restore(each, each.event["type"] == "data.gap") for each in records[offset:])
    assert state.catch_up() + state.expire(100 * late) == []
    (end,) = state.take(record(4, event("data.restored", episode=2)), False)
    assert (end.status, end.alert) == ("resolved", records[1])


def test_a_recreated_topic_is_not_taken_for_one_already_delivered():
    state = AlertState(MAX_AGE, None)
    state.take(record(50, event("data.gap")), True)
    restarted = AlertState(MAX_AGE, state.offset_to_commit()[1])
    assert not restarted.restore(
        EventRecord(event("data.gap"), TopicPartition("app.drift", 0), 0, 2000, 2000), True
    )
