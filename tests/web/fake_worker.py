"""What the web server sees of a worker, in states that are hard to hold a real one in."""

import dataclasses
from concurrent.futures import Future

import numpy as np

from driftnest.schemas.records import Records
from driftnest.worker.web import Metrics, NotHeld

PLACE = ("points", 0)


@dataclasses.dataclass
class FakeWorker:
    pipeline: object = None
    group: dict = dataclasses.field(default_factory=dict)
    problem: str | None = None
    step: str | None = None
    busy: bool = False
    silence: float = 0
    reads: int = 0
    offset: int = 0
    metrics: Metrics = dataclasses.field(default_factory=Metrics)

    def fault(self):
        return self.problem

    def waiting_for(self):
        return self.step

    def kafka_silence(self):
        return self.silence

    def owners(self):
        return self.group

    def read(self, tp, reader):
        self.reads += 1
        future = Future()
        if self.pipeline is None or tp != (self.pipeline.topic, self.pipeline.partition):
            future.set_exception(NotHeld())
        elif not self.busy:
            future.set_result(reader(self.pipeline))
        return future

    def feed(self, values, keys=None):
        records = Records(self.offset + np.arange(len(values)), keys or [None] * len(values), values)
        self.offset += len(values)
        outputs = self.pipeline.process(records)
        self.metrics.hold(self.pipeline.topic, self.pipeline.partition).count(outputs)
        return outputs
