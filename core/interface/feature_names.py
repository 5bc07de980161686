"""Turns a model's features, as `encodings.py` lists them, back into the user's words and units."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from driftnest.core.compiled import F32, F64
from driftnest.core.interface.encodings import COSINE, OTHER, PLAIN, RATE, SECONDS_IN, SINE, VALUE, Encoding
from driftnest.core.interface.events import FeatureChange
from driftnest.core.interface.wording import change, number

NEARLY_ALL, MOST, NOTICEABLE = 0.95, 0.5, 0.02  # shares of points

ByName = dict[str, float | None]


class FeatureNames(list[str]):
    """The name of each feature, such as `temp` or `mode=idle`. Both of an angle's have its name."""

    def __init__(self, names: Iterable[str] = (), encodings: Iterable[tuple[int, Any]] = ()) -> None:
        super().__init__(names)
        self.encodings = {feature: Encoding(*each) for feature, each in encodings}  # of all but the PLAIN

    @property
    def inputs(self) -> list[str]:
        return [name for feature, name in enumerate(self) if self.role(feature) < SINE]

    def role(self, feature: int) -> int:
        return self.encodings[feature].role if feature in self.encodings else PLAIN

    def source(self, feature: int) -> int:
        return self.encodings[feature].source if feature in self.encodings else feature

    def family(self, feature: int) -> list[int]:
        """All the features of this one's input, its own first."""
        source = self.source(feature)
        return sorted(each for each in self.encodings if self.source(each) == source) or [feature]

    def shown(self) -> dict[int, str]:
        """The features that stand for something of their own, with the names that they are shown by."""
        hidden = {
            feature
            for feature, (role, _, word, _) in self.encodings.items()
            if role == SINE or (role in (OTHER, VALUE) and not word)
        }
        return {feature: self._label(feature) for feature in range(len(self)) if feature not in hidden}

    def subject(self, feature: int) -> str:
        """For a sentence about a feature."""
        return f"{self[feature]}'s rate" if self.role(feature) == RATE else self._label(feature)

    def with_degrees(self, means: F32 | F64) -> F64:
        """With each angle's mean direction, from 0 to 360, in its own feature. Features are the last axis."""
        shown = np.array(means, np.float64)
        for cosine, sine in self._angles():
            degrees = np.degrees(np.arctan2(shown[..., sine], shown[..., cosine]))
            shown[..., cosine] = np.rint(100 * degrees) % 36_000 / 100
        return shown

    def spreads_with_degrees(self, spreads: F32 | F64) -> F64:
        shown = np.array(spreads, np.float64)
        for cosine, sine in self._angles():
            shown[cosine] = round(_circular_spread(1 - spreads[cosine] ** 2 - spreads[sine] ** 2), 2)
        return shown

    def profile(self, centre: F32 | F64, spread: F32 | F64) -> tuple[ByName, ByName]:
        """A cluster's centre and spread by name. NaN is None."""
        if not self.encodings:
            return _by_name(self, centre), _by_name(self, spread)
        features, names = zip(*shown.items(), strict=True) if (shown := self.shown()) else ((), ())
        centre, spread = self.with_degrees(centre), self.spreads_with_degrees(spread)
        shares = [feature for feature in features if self.role(feature) in (OTHER, VALUE)]
        centre[shares] = centre[shares].clip(0, 1)
        return _by_name(names, centre[[*features]]), _by_name(names, spread[[*features]])

    def traits(self, traits: Iterable[tuple[int, bool]], centre: F32 | F64) -> list[str]:
        """Phrases for the features in which a cluster with this centre is high (True) or low."""
        return [self._trait(feature, high, centre) for feature, high in traits]

    def contrast(self, feature: int, more: bool, in_spread: bool, centre: F32 | F64, other: str) -> str:
        """A phrase for the feature that best tells a cluster from another."""
        if self.role(feature) not in (PLAIN, RATE) and not in_spread:
            return self._trait(feature, more, centre)
        return (
            f"{'more' if more else 'less'} {'variation in ' * in_spread}{self.subject(feature)} than {other}"
        )

    def level_change(self, feature: int, before: F64, after: F64) -> str:
        """A clause such as 'temp rose from 21 to 58', from the means of all features."""
        role, old, new = self.role(feature), before[feature], after[feature]
        if role in (COSINE, SINE):
            return self._turn(feature, before, after)
        if role in (OTHER, VALUE):
            return " and ".join(
                f"{self._label(each)} {_verb(before[each], after[each])} "
                f"from {before[each]:z.0%} to {after[each]:z.0%} of points"
                for each in self._changed_values(feature, before, after)
            )
        unit = self.encodings[feature].word if role == RATE else ""
        factor, per = SECONDS_IN.get(unit, 1), f" per {unit}" if unit else ""
        return f"{self.subject(feature)} {_verb(old, new)} {change(old * factor, new * factor)}{per}"

    def changes(self, features: Iterable[int], before: F64, after: F64) -> tuple[FeatureChange, ...]:
        """These features' means as an event lists them."""
        told: list[int] = []
        for feature in features:
            is_share = self.role(feature) in (OTHER, VALUE)
            told += self._changed_values(feature, before, after) if is_share else [self.source(feature)]
        before, after = self.with_degrees(before), self.with_degrees(after)
        return tuple(
            FeatureChange(self._label(each), float(before[each]), float(after[each]))
            for each in dict.fromkeys(told)
        )

    def _label(self, feature: int) -> str:
        return f"{self[feature]}=(other)" if self.role(feature) == OTHER else self[feature]

    def _angles(self) -> list[tuple[int, int]]:
        return [(each.source, feature) for feature, each in self.encodings.items() if each.role == SINE]

    def _trait(self, feature: int, high: bool, centre: F32 | F64) -> str:
        role, level = self.role(feature), "high" if high else "low"
        if role == PLAIN:
            return f"{level} {self[feature]}"
        if role in (COSINE, SINE):
            return (
                f"{self[feature]} near {self.with_degrees(centre)[self.source(feature)].round(-1) % 360:.0f}°"
            )
        if role == RATE:
            return f"{level} {self.subject(feature)}"
        commonest = max(self.family(feature), key=lambda each: np.nan_to_num(centre[each]))
        if centre[commonest] > NEARLY_ALL:
            return self._label(commonest)
        if centre[commonest] > MOST:
            return f"mostly {self._label(commonest)}"
        return f"{'often' if high else 'seldom'} {self._label(feature)}"

    def _turn(self, feature: int, before: F64, after: F64) -> str:
        """The mean vector has turned, or changed in length, which is a change of spread."""
        cosine, sine = self.family(feature)
        old, new = (complex(means[cosine], means[sine]) for means in (before, after))
        if 2 * (abs(new) - abs(old)) ** 2 > abs(new - old) ** 2:
            spreads = _circular_spread(abs(old) ** 2), _circular_spread(abs(new) ** 2)
            return f"{self[feature]}'s spread {_verb(*spreads)} {_in_degrees(*spreads)}"
        directions = (self.with_degrees(means)[cosine] for means in (before, after))
        return f"{self[feature]} turned {_in_degrees(*directions)}"

    def _changed_values(self, feature: int, before: F64, after: F64) -> list[int]:
        """Of this feature's category: the value that gained most, and the one that lost most."""
        gains = {each: np.nan_to_num(after[each] - before[each]) for each in self.family(feature)}
        ends = dict.fromkeys(choose(gains, key=gains.__getitem__) for choose in (max, min))
        return [each for each in ends if abs(gains[each]) >= NOTICEABLE] or [feature]


def _by_name(names: Sequence[str], values: F32 | F64) -> ByName:
    numbers = values.tolist()
    if math.isnan(sum(numbers)):
        numbers = [None if math.isnan(each) else each for each in numbers]
    return dict(zip(names, numbers, strict=True))


def _verb(before: float, after: float) -> str:
    return "rose" if after > before else "fell"


def _in_degrees(before: float, after: float) -> str:
    gap = abs((after - before + 180) % 360 - 180)
    old, new = (number(each, 10 * gap if gap >= 1 else gap) for each in (before, after))
    return f"from {old}° to {new}°".replace(" 360°", " 0°")


def _circular_spread(squared_length: float) -> float:
    """The circular standard deviation in degrees, sqrt(-2 ln R), of angles whose mean vector has length R."""
    return float(np.degrees(np.sqrt(-np.log(np.clip(squared_length, 1e-4, 1)))))
