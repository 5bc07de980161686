"""Which events `watch` follows, and where it sends them."""

import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.events import ClusterEventType, DriftEventType, Severity
from driftnest.core.settings import Span
from driftnest.worker.settings.kafka import is_web_address
from driftnest.worker.settings.kinds import Secret

EVENT_TYPES: tuple[str, ...] = (*typing.get_args(DriftEventType), *typing.get_args(ClusterEventType))
PAGING_TYPES = ("drift.sustained", "data.gap", "data.stuck")
SEVERITIES: tuple[str, ...] = typing.get_args(Severity)
OWN_LABELS = ("alertname", "app", "episode", "type", "model", "feature")  # of an alert in Alertmanager


@dataclass(frozen=True, kw_only=True)
class WatchSettings:
    """Events"""

    type: Annotated[
        tuple[str, ...], "an event type, or a pattern such as 'drift.*' (default: all; see below for alerts)"
    ] = ()
    model: Annotated[tuple[str, ...], "a model, or a pattern such as 'points/*/north-*' (default: all)"] = ()
    severity: Annotated[Severity, "the least severity of a drift or data event"] = "low"
    json: Annotated[bool, "print a JSON object a line, not sentences"] = False
    skip_history: Annotated[bool, "with no place to resume from, start now and not at the beginning"] = False
    follow: Annotated[bool, "wait for new events; --no-follow stops at the last one"] = True
    group: Annotated[
        str | None, "a name to keep the place under (alerts have one of their own by default)"
    ] = None

    def __post_init__(self) -> None:
        for pattern in self.type:
            if not any(fnmatchcase(name, pattern) for name in EVENT_TYPES):
                raise DriftnestError(
                    f"type {pattern!r} matches no event. The types are {', '.join(EVENT_TYPES)}."
                )

    def types(self, default: tuple[str, ...]) -> list[str]:
        return [name for name in EVENT_TYPES if _matches(name, self.type or default)]

    def wants(self, event: Mapping[str, Any]) -> bool:
        """By its model and severity. A cluster's event has no severity."""
        slight = event.get("severity") in SEVERITIES[: SEVERITIES.index(self.severity)]
        return not slight and (not self.model or _matches(event["model"], self.model))

    def pages(self, event: Mapping[str, Any]) -> bool:
        """Whether it raises an alert. With no `type`, so does a severe suspicion."""
        severe = not self.type and (event["type"], event.get("severity")) == ("drift.suspected", "high")
        return self.wants(event) and (severe or _matches(event["type"], self.type or PAGING_TYPES))


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    """Alerts (by default, for drift.sustained, data.gap, data.stuck and a severe drift.suspected)"""

    webhook: Annotated[Secret | None, "a URL to POST each alert to, and its end"] = None
    webhook_format: Annotated[
        Literal["json", "slack"] | None, "the body (default: slack for Slack's own URLs, else json)"
    ] = None
    webhook_token: Annotated[Secret | None, "a bearer token for the webhook"] = None
    alertmanager: Annotated[Secret | None, "Alertmanager's URL; for a cluster, all of them, with commas"] = (
        None
    )
    alert_label: Annotated[Mapping[str, str], "a label for every alert, as NAME=VALUE"] = field(
        default_factory=dict
    )
    max_age: Annotated[Span, "the age at which a drift's alert ends, and from which events raise none"] = (
        Span.parse("2d")  # noqa: RUF009 (a Span is an int)
    )

    def __post_init__(self) -> None:
        for name, urls in (("webhook", self.webhook_urls()), ("alertmanager", self.alertmanager_urls())):
            if not all(map(is_web_address, urls)):
                raise DriftnestError(f"{name} is not a URL. Write it as https://HOST:PORT/PATH.")
        for name in self.alert_label:
            if not (name.isascii() and name.isidentifier()):
                raise DriftnestError(
                    f"alert-label {name!r} is not a label's name. Use letters, digits and _."
                )
            if self.alertmanager and name in OWN_LABELS:
                raise DriftnestError(
                    f"alert-label {name!r} is one that driftnest sets for Alertmanager. Use another name."
                )
        if not self.webhook and (self.webhook_token or self.webhook_format):
            raise DriftnestError(
                "webhook-token or webhook-format is given, but webhook is not, so nothing would be sent. "
                "Set it to the receiver's URL."
            )
        if self.webhook_token and not re.fullmatch(r"[!-~]+", self.webhook_token.reveal()):
            raise DriftnestError("webhook-token cannot go in a header. Give the token alone, with no spaces.")

    def webhook_urls(self) -> list[str]:
        return [self.webhook.reveal().strip()] if self.webhook else []

    def alertmanager_urls(self) -> list[str]:
        return [url.strip() for url in self.alertmanager.reveal().split(",")] if self.alertmanager else []


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
