"""Settings that say where a point's parts are, and how a partition is divided into models."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import FeatureKinds, ModelSettings, Period, Span, Zoned, matcher

DateForm = Literal["day-first", "month-first", "year-first", "spreadsheet", "epoch"]

KAFKA_TIME = "kafka.timestamp"  # in `time`, the record's own timestamp


def envelope_of(patterns: Sequence[str]) -> str:
    """The path that all the patterns begin with, such as 'payload.after.'."""
    paths = [each.partition("*")[0].split(".")[:-1] for each in patterns if "*" in each]
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return "".join(f"{names[0]}." for names in shared)


def _check_format(time_format: str) -> None:
    """Refuse a format that cannot read back a date that it wrote."""
    example = datetime(2015, 6, 17, tzinfo=UTC)
    with contextlib.suppress(re.error, ValueError):
        if datetime.strptime(example.strftime(time_format), time_format).year == example.year:
            return
    raise DriftnestError(
        f"time-format is {time_format!r}, which cannot read a date with its year. "
        "Use strptime's codes, such as '%d.%m.%Y %H:%M'."
    )


@dataclass(frozen=True, kw_only=True)
class FieldSettings(Zoned, FeatureKinds):
    """Fields"""

    features: Annotated[
        tuple[str, ...],
        "a field to cluster on, or a pattern such as 'fields.*' (default: all that are found)",
    ] = ()
    exclude: Annotated[tuple[str, ...], "a field to leave out"] = ()
    time: Annotated[
        tuple[str, ...], f"the field that holds the time, each of its parts, or {KAFKA_TIME} (default: time)"
    ] = ()
    dates: Annotated[
        DateForm | None, "how dates are written (default: what a table shows; else ISO 8601)"
    ] = None
    time_format: Annotated[
        str | None, "for any other form of time: its strptime codes, such as '%Y.%j %H%M'"
    ] = None
    id: Annotated[str | None, "the field that holds a point's id (default: id)"] = None
    key: Annotated[
        tuple[str, ...], "the field that holds the key, or each of its parts (default: the record's key)"
    ] = ()
    missing: Annotated[tuple[str, ...], "another spelling of 'no value', such as -200"] = ()
    where: Annotated[tuple[str, ...], "FIELD=VALUE: pass over all other records"] = ()
    each: Annotated[str | None, "a field that holds a list, whose every element is a point or a reading"] = (
        None
    )
    measure: Annotated[
        tuple[str, ...], "where a record holds one reading: the field that names it, or each part of the name"
    ] = ()
    value: Annotated[str | None, "the field that holds that reading's number, or a pattern for several"] = (
        None
    )
    join_wait: Annotated[
        Span | None,
        "how long in event time a point waits for its readings (default: 1.5 steps, at least 10s)",
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features and set(self.features) <= set(self.exclude):
            raise DriftnestError(
                "Every one of the features is also excluded. Leave at least one to cluster on."
            )
        if bool(self.measure) != bool(self.value):
            raise DriftnestError("Only one of measure and value is set. A reading needs both.")
        if self.time_format:
            _check_format(self.time_format)
        for condition in self.where:
            if condition.find("=") < 1:
                raise DriftnestError(f"where is {condition!r}. Write each one as FIELD=VALUE.")

    def conditions(self) -> dict[str, set[str]]:
        """For each field of `where`, the values of which it must have one."""
        found: dict[str, set[str]] = {}
        for field, _, value in (each.partition("=") for each in self.where):
            found.setdefault(field, set()).add(value)
        return found

    def fields_in_use(self) -> set[str]:
        """Those that settings give a use other than as a feature."""
        return {*self.exclude, *self.time, *self.key, *self.measure, *self.conditions(), self.id or "id"}


@dataclass(frozen=True, kw_only=True)
class PipelineSettings(ModelSettings, FieldSettings):
    """Models"""

    model_per: Annotated[
        Literal["partition", "topic", "key"] | None,
        "what gets a model (default: partition, or key once key is set)",
    ] = None
    key_retention: Annotated[
        Span | None, "drop a key's model after this much silence in event time, such as 90d (default: never)"
    ] = None
    enrich: Annotated[bool, "put the original record and its headers in each assignment"] = False
    compare_keys: Annotated[bool, "also judge each key against the others at the same event time"] = False
    start_from: Annotated[Path | None, "a file of `run --save-model`, from which new models begin"] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.compare_keys and not self.per_key:
            raise DriftnestError(
                f"compare-keys needs a model for each key, but model-per is {self.model_per}. "
                "Leave model-per out."
            )

    @property
    def per_key(self) -> bool:
        return self.model_per == "key" or (self.model_per is None and bool(self.key or self.compare_keys))

    @property
    def spans_partitions(self) -> bool:
        """Whether the records of one model can be in several partitions of the input."""
        return self.per_key or self.model_per == "topic"

    @property
    def regroups(self) -> bool:
        """Whether they are taken to be. Records' own keys keep them together until partitions are added."""
        return self.in_one_partition or (self.per_key and bool(self.key))

    @property
    def in_one_partition(self) -> bool:
        """Whether regrouping brings a whole topic together. One record's elements can have several keys."""
        return (
            self.compare_keys or self.model_per == "topic" or (self.per_key and bool(self.key and self.each))
        )

    def for_model(self) -> ModelSettings:
        return ModelSettings(
            **{each.name: getattr(self, each.name) for each in dataclasses.fields(ModelSettings)}
        )

    def as_metadata(self) -> dict[str, Any]:
        spans = {name: int(getattr(self, name) or 0) for name in ("key_retention", "join_wait")}
        return (
            vars(self)
            | {"period": str(self.period), "start_from": self.start_from and str(self.start_from)}
            | spans
        )

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in metadata.items()
        }
        parsed["period"] = Period.parse(metadata["period"])
        parsed["start_from"] = Path(path) if (path := metadata.get("start_from")) else None
        parsed |= {name: Span(metadata.get(name, 0)) or None for name in ("key_retention", "join_wait")}
        if not isinstance(key := parsed["key"], tuple):  # Format 1 has one field, or None.
            parsed["key"] = () if key is None else (key,)
        return cls(**parsed)

    def deselected(self, names: Sequence[str]) -> list[int]:
        """The positions of those of a model's features that these settings do not read."""
        matches, envelope = matcher(self.features or ["*"]).fullmatch, envelope_of(self.features)
        paths = [(name, name if self.measure else envelope + name) for name in names]
        return [
            at for at, each in enumerate(paths) if not any(map(matches, each)) or {*each} & {*self.exclude}
        ]

    def _keeps_names(self, stored: Sequence[str]) -> bool:
        """Whether `features` reads some of what these did, and all of that under the same names."""
        matches, envelope = matcher(self.features).fullmatch, envelope_of(self.features)
        if any("*" in name for name in stored):
            return bool(self.measure) or envelope == envelope_of(stored)
        kept = [name for name in stored if matches(name)]
        shortened = envelope and not self.measure and {*kept} - {*self.features}
        return not (stored and self.features) or (bool(kept) and not shortened)

    def check_can_follow(self, stored: Self) -> None:
        """Refuse settings that models built under `stored` cannot take."""
        conflicts = {
            "engine": (stored.engine, self.engine != stored.engine),
            "model-per": (
                "key" if stored.per_key else stored.model_per or "partition",
                self.per_key != stored.per_key,
            ),
            "key": (", ".join(stored.key) or "unset", self.per_key and self.key != stored.key),
            "features": (list(stored.features), not self._keeps_names(stored.features)),
            "measure": (", ".join(stored.measure) or "unset", self.measure != stored.measure),
            "value": (stored.value or "unset", self.value != stored.value),
        }
        for name, (before, differs) in conflicts.items():
            if differs:
                raise DriftnestError(
                    f"The stored models were built with {name} {before}, and cannot take the new value. "
                    "Set it back, or start afresh with `driftnest reset` or under another app name."
                )
