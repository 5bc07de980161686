"""Avro, Protobuf and JSON Schema records, read through Schema Registry."""

import math

from driftnest.core.errors import DriftnestError
from driftnest.schemas.documents import Parser, parse_json
from driftnest.worker.settings.kafka import RegistrySettings


class RegistryUnavailable(DriftnestError):
    """The registry is down, refuses our login or gave a schema we cannot use. Try the same batch again."""


def parser_for(settings: RegistrySettings, timeout: float = math.inf) -> Parser:
    """With a registry, the parser waits on HTTP when it meets a new schema id.

    A batch whose many ids take over `timeout` seconds raises RegistryUnavailable, and resumes when retried.
    """
    if not settings.schema_registry:
        return parse_json
    try:
        from driftnest.worker.kafka.registry.parser import RegistryParser

        return RegistryParser(settings, timeout)
    except ImportError as error:
        raise DriftnestError(
            f"schema-registry needs {error.name}, which is not installed. "
            "Install driftnest with its registry extra: pip install '.[registry]'."
        ) from None
