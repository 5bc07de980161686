"""How to reach Kafka and Schema Registry, and what an app's topics are called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kinds import Secret

Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]

DEFAULT_PORT = 9092
# None of these holds a secret, weakens security or changes what is delivered.
TUNABLE_PROPERTIES = (
    "batch.num.messages",
    "batch.size",
    "broker.address.family",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "compression.level",
    "compression.type",
    "connections.max.idle.ms",
    "linger.ms",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "socket.keepalive.enable",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
)
_ADDRESS = re.compile(r"(?:\w+://)?(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")
_APP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """Kafka"""

    brokers: Annotated[tuple[str, ...], "HOST:PORT of a broker"] = (f"localhost:{DEFAULT_PORT}",)
    security_protocol: Annotated[
        Protocol | None, "default: SASL_SSL with a login, SSL with a tls- setting, else PLAINTEXT"
    ] = None
    tls_ca: Annotated[Path | None, "PEM file of the CAs to trust (default: the system's)"] = None
    tls_cert: Annotated[Path | None, "PEM file of the client certificate, for mutual TLS"] = None
    tls_key: Annotated[Path | None, "PEM file of its private key"] = None
    tls_key_password: Annotated[Secret | None, "the password of that key"] = None
    sasl_mechanism: Annotated[Mechanism | None, "how to log in"] = None
    sasl_username: Annotated[str | None, "the user, for PLAIN and SCRAM"] = None
    sasl_password: Annotated[Secret | None, "that user's password"] = None
    oauth_token_url: Annotated[str | None, "where OAUTHBEARER gets tokens, by client credentials"] = None
    oauth_client_id: Annotated[str | None, "the OAuth client"] = None
    oauth_client_secret: Annotated[Secret | None, "that client's secret"] = None
    oauth_scope: Annotated[str | None, "the scope to ask for"] = None
    oauth_token_file: Annotated[Path | None, "or a file that something else keeps a fresh token in"] = None
    oauth_extension: Annotated[Mapping[str, str], "a SASL extension, as NAME=VALUE"] = field(
        default_factory=dict
    )
    client_property: Annotated[Mapping[str, str], "a librdkafka tuning property, as NAME=VALUE"] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        self.addresses()
        self._check_login()
        self._check_protocol()
        for name in self.client_property.keys() - set(TUNABLE_PROPERTIES):
            raise DriftnestError(
                f"client-property cannot set {name.partition('=')[0]!r}. Security has settings of its own, "
                f"and delivery is fixed. It can set {', '.join(TUNABLE_PROPERTIES)}."
            )

    def addresses(self) -> list[str]:
        """Each broker as HOST:PORT."""
        found = [_ADDRESS.fullmatch(part.strip()) for each in self.brokers for part in each.split(",")]
        if not found or not all(match and int(match[2] or 0) < 2**16 for match in found):
            raise DriftnestError("brokers is not a list of addresses. Write each as HOST:PORT.")
        return [f"{match[1]}:{match[2] or DEFAULT_PORT}" for match in found if match]

    @property
    def protocol(self) -> Protocol:
        """A password never travels in the clear unless SASL_PLAINTEXT is asked for by name."""
        if self.security_protocol:
            return self.security_protocol
        return "SASL_SSL" if self.sasl_mechanism else "SSL" if self._tls_files_given else "PLAINTEXT"

    @property
    def uses_tls(self) -> bool:
        return self.protocol.endswith("SSL")

    @property
    def _tls_files_given(self) -> bool:
        return any((self.tls_ca, self.tls_cert, self.tls_key))

    def _check_login(self) -> None:
        by_password = (self.sasl_username, self.sasl_password)
        by_client = (self.oauth_token_url, self.oauth_client_id, self.oauth_client_secret)
        if self.sasl_mechanism is None:
            if any((*by_password, *by_client, self.oauth_token_file)):
                raise DriftnestError(
                    "A login is given, but sasl-mechanism is not set. Set it to the one the brokers use: "
                    "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."
                )
        elif self.sasl_mechanism != "OAUTHBEARER":
            if not all(by_password):
                raise DriftnestError(
                    f"{self.sasl_mechanism} needs sasl-username and sasl-password. Set both."
                )
        elif not all(by_client) and not self.oauth_token_file:
            raise DriftnestError(
                "OAUTHBEARER needs a source of tokens. "
                "Set oauth-token-url, oauth-client-id and oauth-client-secret, or set oauth-token-file."
            )
        check_url("oauth-token-url", self.oauth_token_url, "oauth-client-id and oauth-client-secret")

    def _check_protocol(self) -> None:
        if self.protocol.startswith("SASL") != bool(self.sasl_mechanism):
            raise DriftnestError(
                f"security-protocol is {self.protocol}, "
                f"but sasl-mechanism is {self.sasl_mechanism or 'not set'}. "
                "SASL_SSL and SASL_PLAINTEXT need a mechanism, and the others take none."
            )
        if self._tls_files_given and not self.uses_tls:
            raise DriftnestError(
                f"security-protocol is {self.protocol}, which would ignore the tls- settings. "
                "Use SSL or SASL_SSL, or remove them."
            )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise DriftnestError("Mutual TLS needs tls-cert and tls-key. Set both; they may name one file.")


@dataclass(frozen=True, kw_only=True)
class AppSettings:
    """App"""

    app: Annotated[str, "the name that its consumer group and topics start with"] = "driftnest"

    def __post_init__(self) -> None:
        if not _APP_NAME.fullmatch(self.app):
            raise DriftnestError(
                f"app {self.app!r} cannot start a topic's name. "
                "Use up to 200 letters, digits, dots, dashes and underscores, with a letter or digit first."
            )


@dataclass(frozen=True, kw_only=True)
class RegistrySettings:
    """Schema Registry"""

    schema_registry: Annotated[str | None, "its URL, to read Avro, Protobuf and JSON Schema records"] = None
    schema_registry_username: Annotated[str | None, "the user or API key"] = None
    schema_registry_password: Annotated[Secret | None, "that user's password"] = None
    schema_registry_ca: Annotated[Path | None, "PEM file of the CAs to trust (default: the system's)"] = None
    schema_registry_cert: Annotated[Path | None, "PEM file of the client certificate, for mutual TLS"] = None
    schema_registry_key: Annotated[Path | None, "PEM file of its private key"] = None

    def __post_init__(self) -> None:
        if self.schema_registry:
            for url in self.schema_registry.split(","):
                check_url("schema-registry", url, "schema-registry-username and schema-registry-password")
        elif any(vars(self).values()):
            raise DriftnestError(
                "A schema-registry- setting is given, but schema-registry is not, "
                "so every record with a schema would be a dead letter. Set it to the registry's URL."
            )
        if self.schema_registry_key and not self.schema_registry_cert:
            raise DriftnestError("schema-registry-key needs its certificate. Set schema-registry-cert.")
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise DriftnestError(
                "schema-registry-username and schema-registry-password go together. Set both."
            )


def check_url(name: str, url: str | None, login_settings: str) -> None:
    """These URLs appear in messages, so they may not hold a password."""
    if url is None:
        return
    if "@" in url:
        raise DriftnestError(f"{name} holds a login. Take it out, and set {login_settings}.")
    if not is_web_address(url):
        raise DriftnestError(f"{name} is not a URL. Write it as https://HOST:PORT/PATH.")


def is_web_address(url: str) -> bool:
    if not re.fullmatch(r"https?://[!-~]+", url.strip()):
        return False
    try:
        parts = urlsplit(url.strip())
        return bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        return False
