import random

import pytest

from driftnest.worker.alerts.board import Board
from driftnest.worker.alerts.feed import Sighting
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.settings.watch import EVENT_TYPES, PAGING_TYPES
from tests.alerts.app import event

MAX_AGE = 20


def sighting(offset, body, age=0):
    """One event is written each second."""
    return Sighting(body, TopicPartition("app.drift", 0), offset, 1000 + offset, 1000 + offset - age)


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
    return [sighting(offset, body, chance.choice([0, 0, 15, 99])) for offset, body in enumerate(bodies)]


def relayed(sightings, types, restarts):
    board, notices = Board(types, MAX_AGE, None), []
    for each in sightings:
        if each.offset in restarts and board.place():
            offset, note = board.place()
            board = Board(types, MAX_AGE, note)
            assert all(board.restore(earlier, True) for earlier in sightings[offset : each.offset])
        assert not board.restore(each, True)
        notices += board.expire(each.written) + board.take(each, True)
    return notices + board.expire(sightings[-1].written + MAX_AGE)


@pytest.mark.parametrize("types", [PAGING_TYPES, EVENT_TYPES])
def test_restarts_change_no_notice_and_every_alert_ends_once(types):
    for seed in range(40):
        chance = random.Random(seed)
        sightings = history(chance)
        notices = relayed(sightings, types, ())
        assert relayed(sightings, types, chance.sample(range(len(sightings)), 25)) == notices
        fired = [notice.alert for notice in notices if notice.status == "firing"]
        assert fired
        for alert in fired:
            assert [notice.status for notice in notices if notice.alert is alert] == ["firing", "resolved"]


def test_a_recreated_topic_is_not_taken_for_one_already_delivered():
    board = Board(PAGING_TYPES, MAX_AGE, None)
    board.take(sighting(50, event("data.gap")), True)
    restarted = Board(PAGING_TYPES, MAX_AGE, board.place()[1])
    assert not restarted.restore(
        Sighting(event("data.gap"), TopicPartition("app.drift", 0), 0, 2000, 2000), True
    )
