"""Where notifications go, and what each kind of receiver is sent."""

import base64
import html
import time
import urllib.request
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson

from driftnest.core.settings import SECOND
from driftnest.schemas.times import format_time
from driftnest.worker.alerts.state import Notification
from driftnest.worker.logs import printable
from driftnest.worker.settings.watch import AlertSettings

TIMEOUT_SECONDS = 10
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_SLACK_LENGTH = 3000
_ALERTS_PATH = "/api/v2/alerts"
_CLOCK_SKEW_SECONDS = 60
_LEASE_SECONDS = 2 * 86_400  # for which a gap goes on firing in Alertmanager once `watch` has gone
_SEVERITY_LABELS = {"high": "critical", "low": "info"}  # and "warning", as routes are commonly written


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow a redirect with a GET, and the alert would be lost in silence."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    kind = "webhook"
    needs_resend = False  # whether firing alerts must be sent again and again

    def __init__(self, url: str, app: str, labels: Mapping[str, str], token: str | None = None) -> None:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        self.url = parts._replace(netloc=host).geturl()
        self.name = f"{self.kind} at {host}"  # The rest of a URL is often a secret.
        self._app, self._labels = app, labels
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._headers = {"Content-Type": "application/json", "User-Agent": "driftnest"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        elif parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def send(self, notifications: Sequence[Notification]) -> None:
        """Raises OSError or HTTPException unless the receiver took them."""
        for notification in notifications:
            self._post(self.url, self._body(notification))

    def describe(self, notification: Notification) -> dict[str, Any]:
        return {
            "status": notification.status,
            "app": self._app,
            "summary": notification.summary,
            "labels": dict(self._labels),
            "severity": notification.alert.event.get("severity"),
            "expires": notification.expires and _as_text(notification.expires),
            "event": notification.alert.event,
            "ended_by": notification.ended_by,
        }

    def _body(self, notification: Notification) -> Any:
        return self.describe(notification)

    def _post(self, url: str, body: Any) -> None:
        request = urllib.request.Request(url, orjson.dumps(body), self._headers)
        self._opener.open(request, timeout=TIMEOUT_SECONDS).close()


class Slack(Webhook):
    def _body(self, notification: Notification) -> Any:
        event = notification.alert.event
        status, summary = notification.status.upper(), notification.summary
        kind = event["type"] + (f" ({event['severity']})" if event.get("severity") else "")
        text = f"[{status}] {kind} in {self._app}, {event['model']}: {summary}"
        # Escaped, <!channel> mentions nobody; with markup off, nothing becomes bold or a link.
        escaped = html.escape(printable(text)[:_SLACK_LENGTH], quote=False)
        return {"text": escaped, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


class Alertmanager(Webhook):
    """Each alert carries an expiry, so it ends even if `watch` has gone."""

    kind = "alertmanager"
    needs_resend = True

    def send(self, notifications: Sequence[Notification]) -> None:
        parts = urlsplit(self.url)
        path = parts.path.rstrip("/").removesuffix(_ALERTS_PATH) + _ALERTS_PATH
        self._post(parts._replace(path=path).geturl(), list(map(self._body, notifications)))

    def _body(self, notification: Notification) -> Any:
        event = notification.alert.event
        # An end that Alertmanager's clock has not reached would leave the later expiry in force.
        past = time.time() - _CLOCK_SKEW_SECONDS
        identity = {
            "alertname": "Driftnest" + event["type"].title().replace(".", ""),
            "app": self._app,
            "episode": event.get("episode", event["event_id"]),
            **{name: str(event[name]) for name in ("type", "model", "feature") if event.get(name)},
        }
        severity = _SEVERITY_LABELS.get(str(event.get("severity")), "warning")
        expires = notification.expires or time.time() + _LEASE_SECONDS
        return {
            "labels": {"severity": severity, **self._labels, **identity},
            "annotations": {"summary": notification.summary, "event_id": event["event_id"]},
            "startsAt": _as_text(min(notification.alert.happened, past)),
            "endsAt": _as_text(expires if notification.status == "firing" else past),
        }


def destinations_of(settings: AlertSettings, app: str) -> list[Webhook]:
    found: list[Webhook] = [
        Alertmanager(url, app, settings.alert_label) for url in settings.alertmanager_urls()
    ]
    for url in settings.webhook_urls():
        form = settings.webhook_format or ("slack" if urlsplit(url).hostname in _SLACK_HOSTS else "json")
        token = settings.webhook_token.reveal() if settings.webhook_token else None
        found.append((Slack if form == "slack" else Webhook)(url, app, settings.alert_label, token))
    return found


def _as_text(seconds: float) -> str | None:
    return format_time(round(seconds * SECOND))
