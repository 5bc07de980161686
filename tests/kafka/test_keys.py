"""Keys that were written through Schema Registry."""

import numpy as np
import orjson
import pytest
from confluent_kafka.serialization import MessageField, SerializationContext

from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.registry import parser_for
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.settings.kafka import RegistrySettings
from tests.kafka.formats import avro_serializer, record
from tests.kafka.mock_registry import MockRegistry


@pytest.fixture
def keyed():
    """A pipeline, and keys: text in two versions of its schema, a record, and a plain 64-bit integer."""
    site = record("Site", site="string")
    written = [
        ("string", "leeds"),
        (site, {"site": "leeds"}),
        (record("Rack", site="string", rack="int"), {"site": "york", "rack": 4}),
    ]
    with MockRegistry() as registry:
        context = SerializationContext("points", MessageField.KEY)
        keys = [avro_serializer(registry, schema)(key, context) for schema, key in written]
        parse = parser_for(RegistrySettings(schema_registry=registry.url))
        yield Pipeline(PipelineSettings(model_per="key"), "points", 0, parse=parse), [*keys, (65).to_bytes(8)]


def models_of(subject, keys):
    outputs = subject.process(Records(np.arange(len(keys)), keys, [b'{"x": 1}'] * len(keys), topic="points"))
    assert outputs.keys == keys
    return [orjson.loads(line)["model"].removeprefix("points/0/") for line in outputs.assignments.split()]


def test_a_model_is_named_by_what_its_key_means_and_outputs_keep_the_bytes(keyed):
    assert models_of(*keyed) == ["leeds", "leeds", "york/4", "\0" * 7 + "A"]


def test_models_of_format_1_keep_the_keys_that_they_were_stored_under(keyed):
    subject, keys = keyed
    subject.intake.restore(None, keys[:1])
    records = Records(np.arange(1), keys[:1], [b'{"features": [1]}'], topic="points")
    subject.process(records)
    assert [entry.key for entry in subject.entries()] == keys[:1]
