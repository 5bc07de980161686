"""Finds out, before a command starts its work, whether Kafka can be reached, and if not why.

Left alone, both Kafka clients retry a wrong password or address for ever.
"""

import logging
import re
import time

from confluent_kafka import KafkaError

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka import clients
from driftnest.worker.settings.kafka import KafkaSettings

TIMEOUT_SECONDS = 15
_POLL_SECONDS = 0.02
_SILENT = logging.Logger("unheard", logging.CRITICAL + 1)
_NOISE = re.compile(r"^\S+/\w+: |error:\w{8}:SSL routines::|, verify that ssl\..*| \(after \d+ms in state .*")
_HUNG_UP = "the other side closed the connection"

# A pattern in librdkafka's error, whether it may be transient, and the remedy. The first match counts.
_CAUSES = (
    ("Unsupported SASL mechanism", False, "Set sasl-mechanism to one that the broker lists."),
    ("not valid in current SASL state", False, "This port takes no login: check sasl-mechanism."),
    ("SASL.*[Aa]uthentication|invalid_token", False, "Check the login, and that sasl-mechanism is right."),
    (
        "certificate verify failed",
        False,
        "Set tls-ca to the CA that signed the broker's certificate, and use a host name that it holds.",
    ),
    (
        "alert.*(certificate|unknown ca)",
        False,
        "The broker wants a client certificate that it trusts: check tls-cert and tls-key.",
    ),
    ("Failed to resolve", True, "Check the host name in brokers."),
    ("Connection refused", True, "Check brokers, and that Kafka is running (`driftnest broker` starts one)."),
    (
        f"{_HUNG_UP}|Disconnected|SSL|Invalid response",
        True,
        "Check that security-protocol is the one this port speaks.",
    ),
    ("", True, "Check brokers and security-protocol, and that no firewall is in the way."),
)


def check_connection(settings: KafkaSettings, timeout: float = TIMEOUT_SECONDS) -> None:
    """Return once a broker has answered at its advertised address. Raise DriftnestError otherwise."""
    errors: list[str] = []

    def on_error(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors.append(error.str())
        elif not errors:  # librdkafka does not count a hang-up as an error of its own.
            errors.append(_HUNG_UP)

    admin = clients.admin(
        settings, {"error_cb": on_error, "logger": _SILENT, "reconnect.backoff.max.ms": 500}
    )
    answer = admin.describe_cluster(request_timeout=timeout)
    deadline = time.monotonic() + timeout
    while not answer.done() and time.monotonic() < deadline:
        seen = len(errors)
        admin.poll(_POLL_SECONDS)
        for fatal in (error_text for error_text in errors[seen:] if not _diagnose(error_text)[0]):
            raise DriftnestError(_explanation(settings, fatal))
    if not answer.done() or answer.exception():
        raise DriftnestError(_explanation(settings, errors[-1] if errors else "no answer"))


def _diagnose(error_text: str) -> tuple[bool, str]:
    return next(
        (transient, remedy) for pattern, transient, remedy in _CAUSES if re.search(pattern, error_text)
    )


def _explanation(settings: KafkaSettings, error_text: str) -> str:
    transient, remedy = _diagnose(error_text)
    advertised = re.match(r"(?:\w+://)?(\S+)/\d+: ", error_text)
    if transient and advertised and advertised[1] not in settings.addresses():
        remedy = f"The cluster advertises itself as {advertised[1]}: check its advertised.listeners."
    addresses = ", ".join(settings.addresses())
    cause = _NOISE.sub("", error_text)
    return f"Cannot connect to Kafka at {addresses} over {settings.protocol}: {cause}. {remedy}"
