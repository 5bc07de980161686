"""A simulated hourly feed from a roadside air-quality station, in µg/m³.

It has rush hours, weather, seasons and a few missing hours. Two things happen to it: the particle
sensor reads far too high for nine days, and months later a diversion brings lasting extra traffic.
"""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F64, I64

WEEK = 168
HOURS = 104 * WEEK
START = np.datetime64("2023-01-02T00", "us")  # a Monday
FAULT = range(38 * WEEK + 30, 38 * WEEK + 30 + 9 * 24)  # in hours from the start
LASTING_CHANGE = 78 * WEEK


class AirFeed(NamedTuple):
    names: list[str]
    times: I64  # microseconds since 1970
    values: F64  # NaN where a reading is missing


def simulate_air(seed: int = 0) -> AirFeed:
    random, hours = np.random.default_rng(seed), np.arange(HOURS)
    winter = np.cos(2 * np.pi * (hours / 24 - 14) / 365.25)
    stillness = np.exp(wander(random, 12, 0.22) + 0.08 * winter)  # Still air lets pollution build up.
    traffic = _traffic(hours) * stillness
    diversion = hours >= LASTING_CHANGE
    sunshine = _bump(hours % 24, 14, 4) * (1 - 0.2 * winter)
    dust = np.exp(wander(random, 8, 0.16)) * stillness
    clean = {
        "NO": (3 * stillness + 42 * traffic) * np.where(diversion, 1.5, 1),
        "NO2": (14 * stillness + 34 * traffic) * np.where(diversion, 2.1, 1),
        "O3": (56 - 2 * winter + 14 * sunshine) / (1 + 1.1 * traffic),
        "PM2.5": 7 * dust + 6 * traffic,
        "PM10": 13 * dust + 10 * traffic,
    }
    for name in ("PM2.5", "PM10"):
        clean[name][FAULT.start : FAULT.stop] *= 4
    values = np.column_stack(list(clean.values()))
    values = np.round(values * np.exp(random.normal(0, 0.09, values.shape)), 1)
    for _ in range(40):  # An analyser calibrates itself.
        start = random.integers(HOURS)
        values[start : start + random.integers(1, 4), random.integers(len(clean))] = np.nan
    times = START + hours * np.timedelta64(1, "h")
    return AirFeed(list(clean), times.view(np.int64), values)


def _traffic(hours: I64) -> F64:
    """About 1 in a weekday's rush hours, and little at other times."""
    hour, weekday = hours % 24, hours // 24 % 7 < 5
    rush = np.isin(hour, (7, 8, 9)) + 0.9 * np.isin(hour, (16, 17, 18))
    return 0.04 + 0.14 * _bump(hour, 13, 4) + rush * weekday


def _bump(hour: I64, peak: float, width: float) -> F64:
    return np.exp(-0.5 * ((hour - peak) / width) ** 2)


def wander(random: np.random.Generator, memory: int, deviation: float) -> F64:
    """Noise that lingers for about `memory` hours."""
    fading = np.exp(-np.arange(8 * memory) / memory)
    shocks = random.normal(0, deviation, HOURS + len(fading) - 1)
    return np.convolve(shocks, fading / np.linalg.norm(fading), "valid")
