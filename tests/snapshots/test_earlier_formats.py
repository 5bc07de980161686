"""State that any release stored opens in this one, whole. Never write these files again."""

import msgpack
import pytest

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.state.checkpoint import Checkpoint, checkpoint_key
from driftnest.worker.state.snapshots import Snapshots
from tests.pipeline.driving import drive
from tests.snapshots.keeping import FOLDER, STORED, stream


def opened(name):
    """The pipeline, its checkpoint, and all that was kept."""
    kept = msgpack.unpackb((FOLDER / f"{name}.msgpack").read_bytes())
    checkpoint = Checkpoint.decode(kept["table"][checkpoint_key("points")])
    snapshots = Snapshots("points", kept["table"].get)
    head = snapshots.head(checkpoint.snapshot)
    return Pipeline.restore(head.pipeline, lambda key: snapshots.model(head, key)), checkpoint, kept


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("v*.msgpack")))
def test_stored_state_opens_and_goes_on_with_its_ids_and_its_open_episode(name):
    (subject, checkpoint, kept), engine = opened(name), name.partition("-")[2]
    assert (checkpoint.offset, subject.settings.engine, subject.settings.per_key) == (STORED, engine, True)

    documents, keys = stream()
    seen = drive(subject, documents[STORED:], keys[STORED:], first_offset=STORED)

    steady = list(zip(seen["assignments"], documents[STORED:], strict=True))[::2]
    members = [(each, point) for each, point in steady if each["status"] == "member"]
    assert len(members) > 0.97 * len(steady)
    for each, point in members:
        centre = kept["told"]["catalog"][f"{each['model']}/{each['cluster']}"]["centre"]
        assert point["features"] == pytest.approx(centre, abs=5)
    assert [each for each in seen["clusters"] if each["model"].endswith("steady")] == []
    verdicts = [(each["type"], each["episode"], each["features"][0]["name"]) for each in seen["drift"]]
    assert verdicts == [("drift.sustained", kept["told"]["episode"], "c")]
