"""OAUTHBEARER tokens, from one source for both Kafka clients."""

import base64
import logging
import threading
import time
import urllib.request
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import orjson

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8
ASSUMED_LIFE_SECONDS = 60  # of a token that came with no expiry
_LOGIN = ("oauth_token_url", "oauth_client_id", "oauth_client_secret", "oauth_scope", "oauth_token_file")
_sources: dict[tuple[object, ...], "TokenSource"] = {}


class Token(NamedTuple):
    text: str
    expires: float  # seconds since 1970

    def __repr__(self) -> str:
        return "<token>"


def token_source(settings: KafkaSettings) -> "TokenSource":
    """One for all clients of a login, as a worker makes new clients at each rebalance."""
    login = tuple(getattr(settings, name) for name in _LOGIN)
    return _sources.setdefault(login, TokenSource(settings))


class TokenSource:
    """Renews a token at half of its life. If that fails, the old one serves while it lasts."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._token, self._renew_at = Token("", 0), 0.0

    def current(self) -> Token:
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token = self._obtain()
                except DriftnestError as error:
                    if time.time() >= self._token.expires:
                        raise
                    log.warning("%s The last token serves until it expires.", error)
                self._renew_at = (time.time() + self._token.expires) / 2
            return self._token

    def _obtain(self) -> Token:
        path = self._settings.oauth_token_file
        try:
            text, life = (path.read_text().strip(), ASSUMED_LIFE_SECONDS) if path else self._request()
            if not (text and isinstance(text, str)):
                raise ValueError("the token is empty")
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            remedy = "that file" if path else "oauth-token-url, oauth-client-id and oauth-client-secret"
            source = path or str(self._settings.oauth_token_url).partition("?")[0]  # A query may be secret.
            raise DriftnestError(f"No OAuth token came from {source} ({error}). Check {remedy}.") from None
        return Token(text, time.time() + life)

    def _request(self) -> tuple[str, float]:
        """The client credentials grant of RFC 6749, section 4.4."""
        settings = self._settings
        assert settings.oauth_token_url and settings.oauth_client_id and settings.oauth_client_secret
        login = f"{quote_plus(settings.oauth_client_id)}:{quote_plus(settings.oauth_client_secret.reveal())}"
        form = {"grant_type": "client_credentials"}
        if settings.oauth_scope:
            form["scope"] = settings.oauth_scope
        request = urllib.request.Request(settings.oauth_token_url, urlencode(form).encode())
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            answer = orjson.loads(response.read())
        return answer["access_token"], float(answer.get("expires_in", ASSUMED_LIFE_SECONDS))
