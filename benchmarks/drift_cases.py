"""Simulated streams with one known change, and how an event list is scored against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.interface.events import DriftEvent, Event

KINDS = ("moves", "appears", "vanishes", "widens", "shares")
CALM_SHARES = (0.5, 0.25, 0.14, 0.08, 0.03)
CALM_KINDS = ("five clusters", "40 clusters", "half missing", "3% noise", "heavy tails", "creep")
WIDTHS = (2, 3, 5, 8, 12, 20, 35, 50)
AFTERMATH = 12  # periods from the start of a change to the end of the stream


@dataclass(frozen=True)
class Mixture:
    centres: F64
    spreads: F64
    shares: F64

    def draw(self, random: np.random.Generator, count: int) -> F64:
        chosen = random.choice(len(self.shares), count, p=self.shares / self.shares.sum())
        return random.normal(self.centres[chosen], self.spreads[chosen])


@dataclass(frozen=True)
class Case:
    kind: str
    values: F64
    period: int
    start: int
    stop: int | None  # None if the change lasts
    feature: int


def blobs(random: np.random.Generator, shares: Sequence[float] | F64, width: int) -> Mixture:
    """Gaussian clusters of unlike spreads, at least 8 apart."""
    while True:
        centres = random.uniform(-15, 15, (len(shares), width))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) + 8 * np.eye(len(shares))
        if gaps.min() >= 8:
            return Mixture(centres, random.uniform(0.7, 1.3, centres.shape), np.array(shares))


def calm_stream(seed: int, periods: int, kind: str = CALM_KINDS[0]) -> tuple[F64, int]:
    """A stream that never changes, or whose clusters creep by half a spread a period; and its period."""
    random = np.random.default_rng(seed)
    period, width = int(random.integers(150, 201)), WIDTHS[seed % len(WIDTHS)]
    shares, width = ([1.0] * 40, max(width, 5)) if kind == "40 clusters" else (list(CALM_SHARES), width)
    mixture, count = blobs(random, shares, width), periods * period
    values = mixture.draw(random, count)
    if kind == "half missing":
        values[random.random(values.shape) < 0.5] = np.nan
    elif kind == "3% noise":
        strays = np.flatnonzero(random.random(count) < 0.03)
        values[strays] = random.uniform(-40, 40, (len(strays), width))
    elif kind == "heavy tails":
        values = replace(mixture, spreads=0 * mixture.spreads).draw(random, count)
        values += random.standard_t(3, values.shape)
    elif kind == "creep":
        values[:, 0] += np.arange(count) / period / 2
    return values, period


def make_case(seed: int) -> Case:
    """Seeds go through the kinds of change, and through blips of one or two periods and lasting changes.

    Half the changes start inside a period. Each feature has units of its own.
    """
    random = np.random.default_rng([seed, 1])
    kind, length = KINDS[seed % len(KINDS)], (1, 2, None, None)[seed // len(KINDS) % 4]
    width, period, count = (
        int(random.choice(WIDTHS)),
        int(random.integers(150, 251)),
        int(random.integers(3, 7)),
    )
    feature = int(random.integers(width))
    before = blobs(random, 0.08 + (1 - 0.08 * count) * random.dirichlet(np.ones(count)), width)
    before, after = _change(random, kind, before, feature)
    start = int(random.integers(6, 25)) * period + int(random.integers(2) * random.integers(period))
    stop = None if length is None else start + length * period
    values = before.draw(random, start + AFTERMATH * period)
    values[start:stop] = after.draw(random, len(values[start:stop]))
    units = 10 ** random.uniform(-2, 3, width)
    return Case(kind, (values + random.uniform(-50, 200, width)) * units, period, start, stop, feature)


def _change(random: np.random.Generator, kind: str, before: Mixture, feature: int) -> tuple[Mixture, Mixture]:
    """The stream before and after a change to its first cluster, which shows most in `feature`."""
    centres, spreads, shares = before.centres.copy(), before.spreads.copy(), before.shares.copy()
    if kind == "moves":
        centres[0, feature] += random.choice([-1, 1]) * 2 * 6 ** random.random() * spreads[0, feature]
        return before, replace(before, centres=centres)
    if kind == "widens":
        spreads[0, feature] *= random.uniform(2.5, 4)
        return before, replace(before, spreads=spreads)
    # The cluster that comes, goes or grows is ordinary but for one feature, in which it lies beyond the rest.
    centres[0] = np.average(centres[1:], axis=0, weights=shares[1:])
    centres[0, feature] = centres[1:, feature].max() + random.uniform(7, 14)
    shares[0] = 0
    shares /= shares.sum()
    share = random.uniform(0.1, 0.3)
    first, second = {"appears": (0, share), "vanishes": (share, 0), "shares": (share, share + 0.25)}[kind]
    only = np.eye(len(shares))[0]
    return (
        Mixture(centres, spreads, (1 - first) * shares + first * only),
        Mixture(centres, spreads, (1 - second) * shares + second * only),
    )


def drift_events(events: Sequence[Event], kind: str = "") -> list[DriftEvent]:
    """The events whose type is `drift.` and then `kind`, or anything."""
    return [each for each in events if isinstance(each, DriftEvent) and each.type.startswith(f"drift.{kind}")]


def verdict_of(case: Case, events: Sequence[Event]) -> DriftEvent | None:
    """The right verdict, if it came in time and the stream raised no wrong `drift.sustained`."""
    sustained = drift_events(events, "sustained")
    if case.stop is None:
        in_time = len(sustained) == 1 and 0 <= sustained[0].at.offset - case.start < 4 * case.period
        return sustained[0] if in_time else None
    temporary = [each for each in drift_events(events, "temporary") if each.at.offset >= case.start]
    return temporary[0] if temporary and not sustained else None
