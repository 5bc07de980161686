"""Stores a partition as a worker does. Run once for each new format: `python -m tests.snapshots.keeping`."""

from pathlib import Path

import msgpack

from driftnest.core.model.snapshot import FORMAT_VERSION
from driftnest.core.settings import ENGINES
from driftnest.worker.state.checkpoint import Checkpoint, checkpoint_key
from driftnest.worker.state.snapshots import SnapshotHead, Snapshots
from tests.pipeline.driving import drive, pipeline, points

FOLDER = Path(__file__).parent
STORED = 2 * 1650  # records, of two keys


def stream():
    """Two simulated stations. Feature c of the second rises for good, 150 points before the snapshot."""
    steady, changing = points(2500, seed=1), points(2500, seed=2)
    for document in changing[1500:]:
        document["features"]["c"] += 4
    documents = [each for pair in zip(steady, changing, strict=True) for each in pair]
    return documents, [b"steady", b"changing"] * 2500


def store(engine):
    documents, keys = stream()
    subject, table = pipeline(engine=engine, model_per="key"), {}
    seen = drive(subject, documents[:STORED], keys[:STORED])
    snapshot = subject.snapshot()
    new = SnapshotHead(STORED, pipeline=snapshot.head)
    head = Snapshots("points", table.get).write(SnapshotHead(0), new, snapshot.models, 0, table.__setitem__)
    table[checkpoint_key("points")] = Checkpoint(STORED, 0, 0, "input", 0, snapshot=head.blob).encode()
    told = {
        "catalog": {f"{each['model']}/{each['cluster']}": each for each in seen["catalog"]},
        "episode": seen["drift"][-1]["episode"],
    }
    with (FOLDER / f"v{FORMAT_VERSION}-{engine}.msgpack").open("xb") as file:
        msgpack.pack({"table": table, "told": told}, file)


if __name__ == "__main__":
    for name in ENGINES:
        store(name)
