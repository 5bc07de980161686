"""The connection settings, as Faust takes them."""

import asyncio
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials

from driftnest.worker.kafka.tls import tls_context
from driftnest.worker.kafka.tokens import token_source
from driftnest.worker.settings.kafka import KafkaSettings


def faust_connection(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for `faust.App`."""
    return {
        "broker": [f"kafka://{address}" for address in settings.addresses()],
        "broker_client_id": settings.client_property.get("client.id", "driftnest"),
        "broker_credentials": _credentials(settings),
    }


def _credentials(settings: KafkaSettings) -> Any:
    context = None
    if settings.uses_tls:
        context = tls_context(settings.tls_ca, settings.tls_cert, settings.tls_key, settings.tls_key_password)
    if settings.sasl_mechanism == "OAUTHBEARER":
        return OAuthCredentials(oauth_cb=_TokenProvider(settings), ssl_context=context)
    if settings.sasl_mechanism and settings.sasl_password:
        return SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password.reveal(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return context and SSLCredentials(context)


class _TokenProvider(AbstractTokenProvider):
    def __init__(self, settings: KafkaSettings) -> None:
        self._tokens, self._extensions = token_source(settings), dict(settings.oauth_extension)

    async def token(self) -> str:
        return (await asyncio.to_thread(self._tokens.current)).text

    def extensions(self) -> dict[str, str]:
        return self._extensions
