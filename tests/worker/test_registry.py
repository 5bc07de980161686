"""A Schema Registry that is away, or that changes its answers."""

import json

from tests.kafka.formats import avro_serializer, record, serialize
from tests.kafka.mock_registry import MockRegistry
from tests.kafka_fixtures import produce
from tests.worker.scenes import checkpoint, messages, outputs, refusal

SCHEMA = record("Point", features={"type": "array", "items": "double"})
HEADERS = [("__value_schema_id", b"\0\0\0\0\2"), ("trace", None)]


def send(stage, serializer, count):
    values = [serialize(serializer, {"features": [number % 7, number % 3]})[0] for number in range(count)]
    stage.send(([None] * count, values))
    return values[0]


def test_an_outage_is_waited_out_and_an_unknown_schema_stays_dead_on_replay(new_stage):
    with MockRegistry() as registry:
        stage, serializer = new_stage(schema_registry=registry.url), avro_serializer(registry, SCHEMA)
        value = send(stage, serializer, 100)
        registry.failure = (503, {})
        worker = stage.start()
        stage.until(lambda: "wait until it answers" in worker.output(), worker)
        assert worker.get("/healthz") is not None and worker.get("/readyz") is None
        registry.failure = None
        stage.drain(worker)

        produce(stage.address, stage.topic, [value[5:]], headers=[HEADERS])
        stage.drain(worker)
        send(stage, serializer, 100)
        stage.drain(worker)
        worker.kill()
        assert registry.register("other", {"schema": json.dumps(SCHEMA)})["id"] == 2
        send(stage, serializer, 100)
        worker = stage.start()
        stage.drain(worker)
        assert [each["offset"] for each in outputs(stage)] == [*range(100), *range(101, 301)]
        (letter,) = messages(stage, "dead-letters")
        assert letter.headers()[:2] == HEADERS
        assert dict(letter.headers())["__connect.errors.exception.class.name"] == b"unknown_schema"

        worker.kill()
        registry.schemas.clear()
        assert "does not repeat what was committed" in refusal(stage.start())
        assert checkpoint(stage).offset == 301
