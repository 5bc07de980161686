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

PATIENCE_SECONDS = 15
_POLL_SECONDS = 0.02
_SILENT = logging.Logger("unheard", logging.CRITICAL + 1)
_NOISE = re.compile(r"^\S+/\w+: |error:\w{8}:SSL routines::|, verify that ssl\..*| \(after \d+ms in state .*")
_HUNG_UP = "the other side closed the connection"

# What librdkafka says, whether waiting could help, and the remedy. The first match counts.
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


def check_connection(settings: KafkaSettings, patience: float = PATIENCE_SECONDS) -> None:
    """Return once a broker has answered at its advertised address. Raise DriftnestError otherwise."""
    complaints: list[str] = []

    def note(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            complaints.append(error.str())
        elif not complaints:  # librdkafka does not count a hang-up as an error of its own.
            complaints.append(_HUNG_UP)

    admin = clients.admin(settings, {"error_cb": note, "logger": _SILENT, "reconnect.backoff.max.ms": 500})
    answer = admin.describe_cluster(request_timeout=patience)
    deadline = time.monotonic() + patience
    while not answer.done() and time.monotonic() < deadline:
        seen = len(complaints)
        admin.poll(_POLL_SECONDS)
        for lasting in (complaint for complaint in complaints[seen:] if not _diagnose(complaint)[0]):
            raise DriftnestError(_explanation(settings, lasting))
    if not answer.done() or answer.exception():
        raise DriftnestError(_explanation(settings, complaints[-1] if complaints else "no answer"))


def _diagnose(complaint: str) -> tuple[bool, str]:
    return next((passing, remedy) for said, passing, remedy in _CAUSES if re.search(said, complaint))


def _explanation(settings: KafkaSettings, complaint: str) -> str:
    passing, remedy = _diagnose(complaint)
    advertised = re.match(r"(?:\w+://)?(\S+)/\d+: ", complaint)
    if passing and advertised and advertised[1] not in settings.addresses():
        remedy = f"The cluster advertises itself as {advertised[1]}: check its advertised.listeners."
    place = ", ".join(settings.addresses())
    return (
        f"Cannot connect to Kafka at {place} over {settings.protocol}: {_NOISE.sub('', complaint)}. {remedy}"
    )
