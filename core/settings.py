"""What a user can set about a model. Each field's annotation carries its help text."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from driftnest.core.errors import DriftnestError

SECOND = 1_000_000
MIN_PERIOD = 10
MAX_CLUSTERS = 1000

# Each is the name of a folder in core/cluster, with a dash for an underscore.
EngineName = Literal["mdsc", "mdsc-paper", "uiclust"]
ENGINES: tuple[EngineName, ...] = get_args(EngineName)
Kind = Literal["number", "category", "angle", "counter"]

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


class Span(int):
    """A length of event time in microseconds, written like `90s`, `30m`, `12h`, `7d` or `2w`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([wdhms])", text.strip())
        length = round(float(match[1]) * _UNITS[match[2]] * SECOND) if match else 0
        if not 0 < length < 2**53:
            raise DriftnestError(
                f"{text!r} is not a span of time. Write a positive number and s, m, h, d or w, such as 7d."
            )
        return cls(length)

    def __str__(self) -> str:
        unit = next((unit for unit in "dhm" if self % (_UNITS[unit] * SECOND) == 0), "s")
        return f"{self / (_UNITS[unit] * SECOND):.6f}".rstrip("0").rstrip(".") + unit


@dataclass(frozen=True)
class Period:
    """Either a number of points or a span of event time. The other is 0."""

    points: int = 0
    span: int = 0
    given: bool = True  # False for `auto`, with which the drift detector may take a longer one

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.strip() == "auto":
            return cls(AUTO_PERIOD.points, given=False)
        if not re.fullmatch(r"-?\d+", text.strip()):
            return cls(span=Span.parse(text))
        if not MIN_PERIOD <= int(text) <= 10**9:
            raise DriftnestError(
                f"A period of {text} points cannot be judged. Give {MIN_PERIOD} to 1000000000 points, "
                "or a span such as 7d."
            )
        return cls(points=int(text))

    def __str__(self) -> str:
        return str(self.points or Span(self.span)) if self.given else "auto"


AUTO_PERIOD = Period(points=250, given=False)


def matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    """`*` stands for any text, and nothing else is special."""
    return re.compile("|".join(".*".join(map(re.escape, each.split("*"))) for each in patterns), re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Zoned:
    """Fields"""

    timezone: Annotated[str, "the zone of times that state none, and of hours in descriptions"] = "UTC"

    def __post_init__(self) -> None:
        self.zone()

    def zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise DriftnestError(
                f"There is no time zone called {self.timezone!r}. Give an IANA name such as Europe/London."
            ) from None


@dataclass(frozen=True, kw_only=True)
class FeatureKinds:
    """Fields"""

    kind: Annotated[
        Mapping[str, Kind],
        "NAME=KIND: what a feature is, by name or pattern (default: what the data shows beyond doubt)",
    ] = field(default_factory=dict)

    def kind_of(self, name: str) -> Kind | None:
        """A name wins over a pattern, and a later pattern over an earlier one."""
        patterns = (
            each for each in reversed([*self.kind]) if "*" in each and matcher([each]).fullmatch(name)
        )
        return self.kind.get(name) or self.kind.get(next(patterns, name))


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Zoned, FeatureKinds):
    """Clustering"""

    engine: Annotated[EngineName, "the clustering algorithm"] = "mdsc"
    period: Annotated[
        Period,
        "how often clusters age, and a third of how long drift must last: points, or a span such as 7d",
    ] = AUTO_PERIOD
    horizon: Annotated[int, "periods that an unused cluster lives"] = 4
    clusters: Annotated[int | None, "uiclust: the number of clusters (default: chosen from the data)"] = None
    sensitivity: Annotated[float, "above 1 alerts on smaller drifts, below 1 only on larger ones"] = 1.0
    outlier_threshold: Annotated[
        float | None, "uiclust: the share of outliers that counts as drift (the paper uses 0.18)"
    ] = None
    share_threshold: Annotated[
        float | None, "uiclust: the relative change of a cluster's share that counts as drift (0.6)"
    ] = None
    freeze: Annotated[bool, "label and judge against the models as they are, and learn nothing"] = False
    scale: Annotated[Mapping[str, float], "NAME=SIZE: fix a feature's typical spread, in its own units"] = (
        field(default_factory=dict)
    )
    weight: Annotated[Mapping[str, float], "NAME=FACTOR: make a feature count more, or less"] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _within("horizon", self.horizon, 1, 1000)
        _within("clusters", self.clusters, 1, MAX_CLUSTERS)
        _within("sensitivity", self.sensitivity, 0.1, 10)
        _within("outlier-threshold", self.outlier_threshold, 0.001, 1)
        _within("share-threshold", self.share_threshold, 0.001, 100)
        for name, kind in self.kind.items():
            if kind not in get_args(Kind):
                raise DriftnestError(
                    f"kind of {name!r} is {kind!r}. Choose from {', '.join(get_args(Kind))}."
                )
        for name, size in self.scale.items():
            _within(f"scale of {name!r}", size, 1e-100, 1e100)
        for name, factor in self.weight.items():
            _within(f"weight of {name!r}", factor, 0.001, 1000)
        for name in ("clusters", "outlier_threshold", "share_threshold"):
            if self.engine != "uiclust" and getattr(self, name) is not None:
                raise DriftnestError(
                    f"{name.replace('_', '-')} is set, but only the uiclust engine uses it. "
                    "Remove it, or set engine to uiclust."
                )


def _within(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and (math.isnan(value) or not low <= value <= high):
        raise DriftnestError(f"{name} is {value}, which is out of range. Set it from {low:g} to {high:g}.")
