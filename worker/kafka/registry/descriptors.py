"""Protobuf descriptors from a registry's schemas, which come serialized or as the text of a .proto file."""

import base64
import functools
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import Schema
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from driftnest.worker.kafka.registry.client import Registry

_OWN_NAME = "<schema>"
# A schema may import these without a reference.
_BUILT_IN = {
    "google.protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type "
    "wrappers",
    "google.type": "calendar_period color date datetime dayofweek expr fraction latlng money month "
    "postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta type.decimal type.variant types.decimal",
}


def load_file(registry: Registry, schema: Schema) -> tuple[FileDescriptorProto, DescriptorPool]:
    """The schema's own file, and a pool that holds it and all that it imports."""
    files = dict(_built_in_files())
    for name, each in (registry.references(schema, known=files) | {_OWN_NAME: schema}).items():
        files[name] = _parse(each.schema_str or "", files.values())
        files[name].name = name
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return files[_OWN_NAME], pool


@functools.cache
def _built_in_files() -> dict[str, FileDescriptorProto]:
    """Each follows those that it imports."""
    files = {}

    def add(descriptor: Any) -> None:
        for dependency in descriptor.dependencies:
            add(dependency)
        files[descriptor.name] = FileDescriptorProto.FromString(descriptor.serialized_pb)

    for package, names in _BUILT_IN.items():
        for name in names.split():
            add(importlib.import_module(f"{package}.{name}_pb2").DESCRIPTOR)
    return files


def _parse(schema: str, imports: Iterable[FileDescriptorProto]) -> FileDescriptorProto:
    if ";" not in schema and "{" not in schema:  # Base64 has neither, and a .proto file has one.
        return FileDescriptorProto.FromString(base64.b64decode(schema))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "registered.proto").write_text(schema, encoding="utf-8")
        Path(folder, "imports").write_bytes(FileDescriptorSet(file=imports).SerializeToString())
        flags = ["--proto_path=.", "--descriptor_set_in=imports", "--descriptor_set_out=compiled"]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *flags, "registered.proto"]
        protoc = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if protoc.returncode:
            raise ValueError(protoc.stderr.strip().rpartition("\n")[2])
        return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file[0]
