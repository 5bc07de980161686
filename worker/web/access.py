"""Who may see model data, and how errors are answered."""

import contextlib
import hmac
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

import orjson
from aiohttp import BasicAuth, hdrs, web
from aiohttp.typedefs import Handler, Middleware

from driftnest.worker.settings.web import WebSettings

OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class HttpError(Exception):
    """Answered as {"error": message}."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def json_response(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    data = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


def guard(settings: WebSettings) -> Middleware:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in OPEN_PATHS:
                _authorize(request, settings)
            response = await handler(request)
        except HttpError as error:
            response = json_response({"error": str(error)}, error.status, error.headers)
        response.headers.update(_HEADERS)
        return response

    return guarded


def _authorize(request: web.Request, settings: WebSettings) -> None:
    advertised = _host_of(settings.advertise or "")
    if settings.api_token is not None:
        given = _token_in(request.headers.get(hdrs.AUTHORIZATION, ""))
        if not hmac.compare_digest(given.encode(errors="replace"), settings.api_token.reveal().encode()):
            raise HttpError(
                401,
                "Model data needs the api-token. Send it as a bearer token, or as the password of any user.",
                {hdrs.WWW_AUTHENTICATE: 'Basic realm="driftnest", charset="UTF-8"'},
            )
    elif _is_loopback(settings.bind) or _is_loopback(advertised):
        # A web page can point a name of its own at 127.0.0.1, and so read a port that trusts its callers.
        name = _host_of(f"//{request.host}")
        if not (_is_loopback(name) or (name and name == advertised)):
            raise HttpError(
                403,
                "This worker is served on loopback, but was asked under another name. "
                "Use localhost, or set api-token to serve it through a proxy.",
            )


def _token_in(authorization: str) -> str:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    try:
        return BasicAuth.decode(authorization, encoding="utf-8").password
    except ValueError:
        return ""


def _host_of(url: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
