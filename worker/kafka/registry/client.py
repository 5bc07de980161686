"""confluent-kafka's registry client, with each failure sorted into an unknown schema or an outage."""

import threading
import uuid
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from driftnest.schemas.dead_letters import Rejection
from driftnest.worker.kafka.registry import RegistryUnavailable
from driftnest.worker.kafka.tls import tls_context
from driftnest.worker.settings.kafka import RegistrySettings

TIMEOUT_SECONDS = 5
FRAME_BYTES = {0: 5, 1: 17}  # by magic byte: an id, or a GUID
_LARGEST_ID = 2**31 - 1
# The registry's own codes for no such subject, version and schema. A proxy's 404 has none of them.
_UNKNOWN = (40401, 40402, 40403)
_NO_SUCH_ROUTE = 404


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        self._url, self._client = settings.schema_registry, SchemaRegistryClient(_config(settings))
        self._lock = threading.Lock()

    def schema(self, frame: bytes) -> Schema:
        """A Protobuf schema comes as a descriptor, not as text."""
        if len(frame) != FRAME_BYTES.get(frame[0]):
            message = "The record's schema id is cut short or malformed. Use Confluent's serializers."
            raise Rejection("undecodable", message)
        schema = self._ask(describe(frame), lambda: self._fetch(frame, None))
        if schema.schema_type == "PROTOBUF":
            return self._ask(describe(frame), lambda: self._fetch(frame, "serialized"))
        return schema

    def references(self, schema: Schema) -> dict[str, Schema]:
        """By name, the schemas that this one refers to, directly or not. Each follows its own references."""
        found: dict[str, Schema] = {}

        def visit(referrer: Schema) -> None:
            for each in referrer.references or ():
                if each.name not in found:
                    referenced = self.get_version(str(each.subject), each.version or -1, True).schema
                    visit(referenced)
                    found[str(each.name)] = referenced

        visit(schema)
        return found

    def get_version(self, subject: str, version: int, deleted: bool = False, fmt: str | None = None) -> Any:
        """The deserializers call this for the schemas that a schema refers to."""
        what = f"version {version} of {subject!r}"
        return self._ask(what, lambda: self._client.get_version(subject, version, deleted, fmt))

    def _fetch(self, frame: bytes, form: str | None) -> Schema:
        number, is_guid = int.from_bytes(frame[1:]), frame[0] == 1
        if not is_guid and number > _LARGEST_ID:
            raise _NoSuchSchema
        try:
            if is_guid:
                schema = self._client.get_schema_by_guid(str(uuid.UUID(int=number)), form)
            else:
                schema = self._client.get_schema(number, fmt=form)
        except SchemaRegistryError as error:
            # A registry that answers, but is too old for GUIDs, must not hold the partition up for ever.
            if is_guid and error.error_code == _NO_SUCH_ROUTE and self._client.get_schema_types():
                raise _NoSuchSchema from None
            raise
        if not schema.schema_str:
            raise ValueError("its answer holds no schema")
        return schema

    def _ask(self, what: str, request: Callable[[], Any]) -> Any:
        try:
            with self._lock:
                # The client would keep a bad answer, and give one form of a schema for the other.
                self._client.clear_caches()
                return request()
        except Exception as error:  # Whatever else goes wrong here, it is not the record's fault.
            if isinstance(error, _NoSuchSchema) or getattr(error, "error_code", None) in _UNKNOWN:
                raise Rejection(
                    "unknown_schema",
                    f"The record needs {what}, which Schema Registry does not have. "
                    "Check that its producer uses the same registry.",
                ) from None
            refused = getattr(error, "http_status_code", None) in (401, 403)
            remedy = "schema-registry-username and its password" if refused else "that it is up, at that URL"
            raise RegistryUnavailable(
                f"Schema Registry at {self._url} did not give {what} ({error!s:.200}). Check {remedy}."
            ) from None


class _NoSuchSchema(Exception):
    """The registry cannot have this schema, though it would not say so by its usual code."""


def describe(frame: bytes) -> str:
    return f"schema {uuid.UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])}"


def _config(settings: RegistrySettings) -> dict[str, Any]:
    files = settings.schema_registry_ca, settings.schema_registry_cert, settings.schema_registry_key
    tls_context(*files)  # for its clear errors
    names = "ssl.ca.location", "ssl.certificate.location", "ssl.key.location"
    config: dict[str, Any] = {name: str(path) for name, path in zip(names, files, strict=True) if path}
    if password := settings.schema_registry_password:
        config["basic.auth.user.info"] = f"{settings.schema_registry_username}:{password.reveal()}"
    return config | {"url": settings.schema_registry, "timeout": TIMEOUT_SECONDS, "max.retries": 0}
