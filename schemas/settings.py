"""Settings that say where a point's parts are, and how a partition is divided into models."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import ModelSettings, Period, Span, Zoned


@dataclass(frozen=True, kw_only=True)
class FieldSettings(Zoned):
    """Fields"""

    features: Annotated[tuple[str, ...], "a field to cluster on (default: all that are found)"] = ()
    exclude: Annotated[tuple[str, ...], "a field to leave out"] = ()
    time: Annotated[
        tuple[str, ...], "the field that holds the time, or each of its parts (default: time)"
    ] = ()
    id: Annotated[str | None, "the field that holds a point's id (default: id)"] = None
    key: Annotated[str | None, "the field that holds the key (default: the record's key)"] = None
    missing: Annotated[tuple[str, ...], "another spelling of 'no value', such as -200"] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features and set(self.features) <= set(self.exclude):
            raise DriftnestError(
                "Every one of the features is also excluded. Leave at least one to cluster on."
            )


@dataclass(frozen=True, kw_only=True)
class PipelineSettings(ModelSettings, FieldSettings):
    """Models"""

    model_per: Annotated[
        Literal["partition", "key"] | None, "what gets a model (default: partition, or key once key is set)"
    ] = None
    key_retention: Annotated[
        Span | None, "drop a key's model after this much silence in event time, such as 90d (default: never)"
    ] = None

    @property
    def per_key(self) -> bool:
        return self.model_per == "key" or (self.model_per is None and self.key is not None)

    def for_model(self) -> ModelSettings:
        return ModelSettings(
            **{each.name: getattr(self, each.name) for each in dataclasses.fields(ModelSettings)}
        )

    def as_metadata(self) -> dict[str, Any]:
        return vars(self) | {"period": str(self.period), "key_retention": int(self.key_retention or 0)}

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in metadata.items()
        }
        parsed["period"], parsed["key_retention"] = (
            Period.parse(metadata["period"]),
            Span(metadata["key_retention"]) or None,
        )
        return cls(**parsed)

    def deselected(self, names: Sequence[str]) -> list[int]:
        """The positions of those of a model's features that these settings do not read."""
        wanted = set(self.features or names) - set(self.exclude)
        return [at for at, name in enumerate(names) if name not in wanted]

    def check_can_follow(self, stored: Self) -> None:
        """Refuse settings that models built under `stored` cannot take."""
        replaced = self.features and stored.features and set(stored.features).isdisjoint(self.features)
        conflicts = {
            "engine": (stored.engine, self.engine != stored.engine),
            "model-per": ("key" if stored.per_key else "partition", self.per_key != stored.per_key),
            "key": (stored.key or "unset", self.per_key and self.key != stored.key),
            "features": (list(stored.features), replaced),
        }
        for name, (before, differs) in conflicts.items():
            if differs:
                raise DriftnestError(
                    f"The stored models were built with {name} {before}, and cannot take the new value. "
                    "Set it back, or start afresh with `driftnest reset` or under another app name."
                )
