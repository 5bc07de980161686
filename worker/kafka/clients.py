"""confluent-kafka clients, all secured and configured in one way.

Each function takes further librdkafka properties, which win over the defaults here.
"""

import logging
import ssl
from collections.abc import Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka.repeats import Repeats
from driftnest.worker.kafka.tls import tls_context
from driftnest.worker.kafka.tokens import token_source
from driftnest.worker.settings.kafka import KafkaSettings

log = logging.getLogger("driftnest.librdkafka")
log.addFilter(Repeats())

Properties = Mapping[str, Any]

# murmur2 puts a key where Java clients put it; librdkafka's own default is CRC32.
_PRODUCER = {"partitioner": "murmur2_random", "enable.idempotence": True}
_CONSUMER = {
    # librdkafka wants a group even to read assigned partitions. Nothing is committed to this one.
    "group.id": "driftnest-reader",
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
}


def producer(settings: KafkaSettings, properties: Properties | None = None) -> Producer:
    return _create(Producer, settings, {**_PRODUCER, **(properties or {})})


def consumer(settings: KafkaSettings, properties: Properties | None = None) -> Consumer:
    return _create(Consumer, settings, {**_CONSUMER, **(properties or {})})


def admin(settings: KafkaSettings, properties: Properties | None = None) -> AdminClient:
    """Keep a reference to it until its futures are done."""
    return _create(AdminClient, settings, {"allow.auto.create.topics": False, **(properties or {})})


def _create(kind: Any, settings: KafkaSettings, properties: Properties) -> Any:
    config = {
        "bootstrap.servers": ",".join(settings.addresses()),
        "client.id": "driftnest",
        "security.protocol": settings.protocol,
        "socket.keepalive.enable": True,
        "enable.metrics.push": False,
        "logger": log,
        "log_level": 4,  # warnings and worse
        **_tls(settings),
        **_login(settings),
        **properties,
        **_tuning(settings, kind),
    }
    try:
        return kind(config)
    except KafkaException as error:
        raise DriftnestError(
            f"A Kafka client cannot be made ({error.args[0].str()}). Check the Kafka settings."
        ) from None


def _tuning(settings: KafkaSettings, kind: Any) -> Properties:
    """A consumer warns of each producer property that it is given."""
    unused = ("batch.", "compression.", "linger.") if kind is Consumer else ()
    return {name: value for name, value in settings.client_property.items() if not name.startswith(unused)}


def _tls(settings: KafkaSettings) -> Properties:
    if not settings.uses_tls:
        return {}
    password = settings.tls_key_password
    tls_context(settings.tls_ca, settings.tls_cert, settings.tls_key, password)  # for its clear errors
    given = {
        "ssl.ca.location": settings.tls_ca or ssl.get_default_verify_paths().cafile or "probe",
        "ssl.certificate.location": settings.tls_cert,
        "ssl.key.location": settings.tls_key,
        "ssl.key.password": password and password.reveal(),
    }
    return {name: str(value) for name, value in given.items() if value}


def _login(settings: KafkaSettings) -> Properties:
    if settings.sasl_mechanism == "OAUTHBEARER":
        tokens, extensions = token_source(settings), dict(settings.oauth_extension)
        tokens.current()  # Raised inside the callback, its error would be lost.
        return {
            "sasl.mechanism": settings.sasl_mechanism,
            "oauth_cb": lambda _: (*tokens.current(), "", extensions),
        }
    if settings.sasl_mechanism and settings.sasl_password:
        return {
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password.reveal(),
        }
    return {}
