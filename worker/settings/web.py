"""Settings for the worker's HTTP port and its log."""

import socket
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kinds import Secret

_EVERY_INTERFACE = ("0.0.0.0", "::")


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    """Probes, metrics, API and live view"""

    port: Annotated[int, "the HTTP port; 0 takes a free one"] = 6066
    bind: Annotated[str, "the address to listen on; 0.0.0.0 is every interface"] = "127.0.0.1"
    advertise: Annotated[
        str | None, "the URL at which other workers reach this one (default: from bind and port)"
    ] = None
    api_token: Annotated[Secret | None, "show model data only to holders of this token"] = None

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise DriftnestError(f"port is {self.port}, which is out of range. Set it from 0 to 65535.")
        if not self.bind.strip():  # A socket would take that for every interface.
            raise DriftnestError("bind is empty. Give an address: 127.0.0.1, or 0.0.0.0 for every interface.")
        if self.advertise is not None and not _is_origin(self.advertise):
            raise DriftnestError(
                "advertise is not a plain HTTP address. Write it like http://worker-0.example:6066."
            )
        if self.api_token is not None and not self.api_token.reveal().strip():
            raise DriftnestError("api-token is empty, so it would protect nothing. Fill it in, or unset it.")

    def url(self, port: int) -> str:
        """Where this worker is reached, once it listens on `port`."""
        if self.advertise:
            return self.advertise.rstrip("/")
        host = socket.getfqdn() if self.bind in _EVERY_INTERFACE else self.bind
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    """Log"""

    log_format: Annotated[
        Literal["json", "text"] | None, "the form of a line (default: text on a terminal, else json)"
    ] = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], "the least that is logged"] = "info"


def _is_origin(url: str) -> bool:
    try:
        parts = urlsplit(url.rstrip("/"))
        extras = parts.path or parts.query or parts.fragment or "@" in parts.netloc
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not extras
    except ValueError:
        return False
