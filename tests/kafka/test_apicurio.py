"""Every format through a real registry: Apicurio, by its Confluent-compatible API. It needs Java 11 to 17."""

import json
import shutil
import tarfile
import urllib.request
from types import SimpleNamespace

import platformdirs
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from jgo.maven import MavenContext

from driftnest.worker.children import Child, free_port
from driftnest.worker.kafka.registry import parser_for
from driftnest.worker.settings.kafka import RegistrySettings
from tests.kafka.formats import client_of, record, records_of
from tests.kafka.test_registry import (
    AS_JSON,
    FEATURES_TEXT,
    POINT,
    POINT_TEXT,
    avro,
    protobuf_class,
)
from tests.kafka_fixtures import missing, wait_until

pytestmark = pytest.mark.slow

VERSION = "2.3.1.Final"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not shutil.which("java"):
        missing("Apicurio needs java.")
    maven = MavenContext(repo_cache=platformdirs.user_cache_path("driftnest") / "apicurio")
    component = maven.project("io.apicurio", "apicurio-registry-app").at_version(VERSION)
    folder, port = tmp_path_factory.mktemp("apicurio"), free_port()
    with tarfile.open(component.artifact(classifier="all", packaging="tar.gz").resolve()) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    flags = [
        "-Xmx400m",
        "-XX:TieredStopAtLevel=1",
        "-Dquarkus.http.host=127.0.0.1",
        f"-Dquarkus.http.port={port}",
    ]
    child = Child(["java", *flags, "-jar", *folder.glob("*runner.jar")], folder / "log")
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def answers():
        assert child.running, child.log_tail()
        try:
            return urllib.request.urlopen(f"{url}/subjects").status == 200
        except OSError:
            return False

    try:
        wait_until(answers)
        yield SimpleNamespace(url=url)
    finally:
        child.kill()


@pytest.fixture
def read(registry):
    parse = parser_for(RegistrySettings(schema_registry=registry.url))
    return lambda value: parse(records_of(value, topic="points"))[0]


def frame(registry, subject, *schema):
    return b"\0" + client_of(registry).register_schema(subject, Schema(*schema)).to_bytes(4)


def test_avro_and_json_schema_are_read(registry, read):
    assert read(avro(registry)) == POINT
    text = json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"})
    assert read(frame(registry, "json", text, "JSON") + json.dumps(AS_JSON).encode()) == AS_JSON


def test_protobuf_is_read_from_its_text_and_its_references(registry, read):
    frame(registry, "features", FEATURES_TEXT, "PROTOBUF")
    references = [SchemaReference("features.proto", "features", 1)]
    value = protobuf_class("air.Point")(**POINT).SerializeToString()
    assert read(frame(registry, "point", POINT_TEXT, "PROTOBUF", references) + b"\0" + value) == POINT


def test_an_avro_schema_with_an_invalid_logical_type_is_read(registry, read):
    schema = record("Odd", level={"type": "bytes", "logicalType": "decimal", "scale": 1})
    assert read(frame(registry, "odd", json.dumps(schema), "AVRO") + b"\2\x0f") == {"level": 1.5}


def test_an_unknown_id_is_a_dead_letter(read):
    assert read(b"\0\0\0\1\0abc").reason == "unknown_schema"
