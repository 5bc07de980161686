"""confluent-kafka's registry client, with each failure sorted into an unknown schema or an outage."""

import contextlib
import ssl
import threading
import uuid
from collections.abc import Callable, Collection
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
_UNAUTHORIZED, _FORBIDDEN, _NO_SUCH_ROUTE = 401, 403, 404


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        self._url, self._client = settings.schema_registry, SchemaRegistryClient(_config(settings))
        self._lock = threading.Lock()

    def schema(self, frame: bytes, subject: str | None) -> Schema:
        """Each schema context numbers its own schemas, and `subject` tells the registry which is meant."""
        if len(frame) != FRAME_BYTES.get(frame[0]):
            message = "The record's schema id is cut short or malformed. Use Confluent's serializers."
            raise Rejection("undecodable", message)
        try:
            return self._ask(describe(frame), lambda form: self._fetch(frame, subject, form))
        except _NoSuchSchema:
            raise Rejection(
                "unknown_schema",
                f"The record needs {describe(frame)}, which Schema Registry does not have. "
                "Check that its producer uses the same registry.",
            ) from None

    def references(self, schema: Schema, known: Collection[str] = ()) -> dict[str, Schema]:
        """By name, the schemas that this one refers to, directly or not. Each follows its own references."""
        found: dict[str, Schema] = {}

        def visit(referrer: Schema) -> None:
            for each in referrer.references or ():
                if each.name not in found and each.name not in known:
                    referenced = self._version(str(each.subject), each.version or -1)
                    visit(referenced)
                    found[str(each.name)] = referenced

        visit(schema)
        return found

    def _version(self, subject: str, version: int) -> Schema:
        what = f"version {version} of {subject!r}"
        return self._ask(what, lambda form: self._client.get_version(subject, version, True, form).schema)

    def _fetch(self, frame: bytes, subject: str | None, form: str | None) -> Schema:
        number, is_guid = int.from_bytes(frame[1:]), frame[0] == 1
        if not is_guid and number > _LARGEST_ID:
            raise _NoSuchSchema
        try:
            if is_guid:
                return self._client.get_schema_by_guid(str(uuid.UUID(int=number)), form)
            return self._client.get_schema(number, subject, form)
        except SchemaRegistryError as error:
            unknown = error.error_code in _UNKNOWN
            if subject and not is_guid and (unknown or error.http_status_code == _FORBIDDEN):
                # The producer may name its subjects after its records, and not after the topic.
                with contextlib.suppress(_NoSuchSchema):
                    return self._fetch(frame, None, form)
            # A registry that answers, but is too old for GUIDs, cannot be the one that the producer used.
            if unknown or (
                is_guid and error.error_code == _NO_SUCH_ROUTE and self._client.get_schema_types()
            ):
                raise _NoSuchSchema from None
            raise

    def _ask(self, what: str, request: Callable[[str | None], Schema]) -> Schema:
        """A Protobuf schema is asked for again as a descriptor. Where that is refused, its text serves."""
        try:
            schema = self._uncached(request, None)
            if schema.schema_type == "PROTOBUF":
                with contextlib.suppress(SchemaRegistryError):
                    schema = self._uncached(request, "serialized")
            return schema
        except _NoSuchSchema:
            raise
        except Exception as error:  # Whatever else goes wrong here, it is not the record's fault.
            refused = getattr(error, "http_status_code", None) in (_UNAUTHORIZED, _FORBIDDEN)
            remedy = "schema-registry-username and its password" if refused else "that it is up, at that URL"
            if getattr(error, "error_code", None) in _UNKNOWN:
                remedy = "that this schema, to which another refers, has not been deleted"
            raise RegistryUnavailable(
                f"Schema Registry at {self._url} did not give {what} ({error!s:.200}). Check {remedy}."
            ) from None

    def _uncached(self, request: Callable[[str | None], Schema], form: str | None) -> Schema:
        """The client's cache would keep a bad answer, and give one form of a schema for the other."""
        with self._lock:
            self._client.clear_caches()
            schema = request(form)
        if not schema.schema_str:
            raise ValueError("its answer holds no schema")
        return schema


class _NoSuchSchema(Exception):
    """The registry does not have the schema that a record names."""


def describe(frame: bytes) -> str:
    return f"schema {uuid.UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])}"


def _config(settings: RegistrySettings) -> dict[str, Any]:
    ca, cert, key = settings.schema_registry_ca, settings.schema_registry_cert, settings.schema_registry_key
    tls_context(ca, cert, key)  # for its clear errors
    system = ssl.get_default_verify_paths()  # The client's own default is certifi's list.
    files = ca or system.cafile or system.capath, cert, key
    names = "ssl.ca.location", "ssl.certificate.location", "ssl.key.location"
    config: dict[str, Any] = {name: str(path) for name, path in zip(names, files, strict=True) if path}
    if password := settings.schema_registry_password:
        config["basic.auth.user.info"] = f"{settings.schema_registry_username}:{password.reveal()}"
    return config | {"url": settings.schema_registry, "timeout": TIMEOUT_SECONDS, "max.retries": 0}
