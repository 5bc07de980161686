"""Turns what callers of the library pass into the plain values and arrays that a model takes."""

import numbers
import typing
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from driftnest.core.compiled import F64, I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.categories import encode_category
from driftnest.core.interface.wording import EARLIEST, EPOCH, LATEST, MICROSECOND
from driftnest.core.settings import EngineName, ModelSettings, Period

_SETTINGS = {name: hint for name, hint in typing.get_type_hints(ModelSettings).items() if name != "engine"}


def as_settings(engine: EngineName, keywords: Mapping[str, Any]) -> ModelSettings:
    """With Python's own types in place of NumPy's, since a snapshot holds only those."""
    if unknown := keywords.keys() - _SETTINGS.keys():
        raise DriftnestError(f"There is no setting {min(unknown)!r}. Choose from {', '.join(_SETTINGS)}.")
    plain = {name: _setting(name, _SETTINGS[name], value) for name, value in keywords.items()}
    return ModelSettings(engine=engine, **plain)


def as_keywords(settings: ModelSettings) -> dict[str, Any]:
    """What `as_settings` takes to give these."""
    keywords = {name: getattr(settings, name) for name in _SETTINGS}
    period = str(settings.period)
    return keywords | {"period": int(period) if period.isdigit() else period}


def _setting(name: str, hint: Any, value: Any) -> Any:
    if hint is Period:
        span = value.astype("timedelta64[us]").item() if isinstance(value, np.timedelta64) else value
        return Period.parse(f"{span.total_seconds():f}s" if isinstance(span, timedelta) else str(span))
    if typing.get_origin(hint) is Mapping:
        if not hasattr(value, "items"):
            raise DriftnestError(f"{name} is {value!r}. Give a dictionary with feature names as its keys.")
        inner = float if float in typing.get_args(hint) else str
        return {str(key): _setting(f"{name} of {key!r}", inner, each) for key, each in value.items()}
    kinds = typing.get_args(hint) or (hint,)
    value = value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value
    if value is None and type(None) in kinds:
        return None
    if float in kinds or int in kinds:
        if not isinstance(value, numbers.Real) or not (float in kinds or float(value).is_integer()):
            raise DriftnestError(f"{name} is {value!r}. Give a {'' if float in kinds else 'whole '}number.")
        return float(value) if float in kinds else int(float(value))
    return str(value) if hint is str else value


def as_floats(values: Any) -> F64:
    """NaN for whatever marks a missing value: None, a mask, or pandas' NA."""
    try:
        given = _as_array(values)
        if given.dtype.kind in "cMm":
            raise TypeError(f"it is {given.dtype}")
        if given.dtype != object and not np.ma.is_masked(given):
            return np.asarray(given, np.float64)
        floats, known = np.full(given.shape, np.nan), ~np.ma.getmaskarray(given)
        floats[known] = np.asarray(given)[known] if given.dtype != object else _without_na(given[known])
    except (TypeError, ValueError, OverflowError) as error:
        raise DriftnestError(
            f"A value is not a number ({error}). Give numbers, with None for no value. "
            "For text, set the feature's kind to category."
        ) from None
    return floats


def as_features(table: Any, categories: Callable[[int], list[int]], words: dict[float, str]) -> F64:
    """`as_floats`, with codes in the columns that are `categories` in a table of its width."""
    cells = np.array(table.tolist() if np.ma.isMaskedArray(table) else table, object)
    for column in categories(cells.shape[1]) if cells.ndim == 2 else ():
        cells[:, column] = [as_category(each, words) for each in cells[:, column]]
    return as_floats(cells)


def as_category(value: Any, words: dict[float, str]) -> Any:
    return encode_category(bool(value) if isinstance(value, np.bool_) else value, words)


def _as_array(values: Any) -> Any:
    """`np.asarray` drops masks, even those of a list's rows."""
    is_list = isinstance(values, list | tuple)
    if np.ma.isMaskedArray(values) or (is_list and any(map(np.ma.isMaskedArray, values))):
        return np.ma.stack(values) if is_list else values
    return np.asarray(values)


def _without_na(values: Any) -> list[Any]:
    return [np.nan if value is None or type(value).__name__ == "NAType" else value for value in values]


def column_names(table: Any) -> tuple[str, ...] | None:
    """Those of an Arrow table or a data frame, or None for an array."""
    columns = table.column_names if hasattr(type(table), "column_names") else getattr(table, "columns", None)
    return None if columns is None else tuple(map(str, columns))


def holds_times(values: Any) -> bool:
    given = np.asarray(values)
    if given.dtype == object:
        return any(isinstance(value, datetime | np.datetime64) for value in given.flat)
    return given.dtype.kind == "M"


def as_time(time: Any, zone: tzinfo) -> int:
    """Microseconds since 1970 UTC, or NO_TIME for None or NaT. A datetime with no zone is in `zone`."""
    if time is None or time != time:
        return NO_TIME
    if isinstance(time, np.datetime64):
        return int(_microseconds(np.array([time]))[0])
    if not isinstance(time, datetime):
        raise DriftnestError(f"{time!r} is not a time. Give datetimes, or datetime64 values in UTC.")
    microseconds = ((time if time.tzinfo else time.replace(tzinfo=zone)) - EPOCH) // MICROSECOND
    if not EARLIEST <= microseconds <= LATEST:
        raise _out_of_range(time)
    return microseconds


def as_times(times: Any, zone: tzinfo) -> I64:
    """`as_time` for each. A masked time is NO_TIME."""
    given = np.ma.asarray(times) if np.ma.isMaskedArray(times) else np.asarray(times)
    known = ~np.ma.getmaskarray(given)
    result, values = np.full(given.shape, NO_TIME), np.asarray(given)[known]
    if given.dtype.kind == "M":
        result[known] = _microseconds(values)
    else:
        result[known] = [as_time(time, zone) for time in values.tolist()]
    return result


def _microseconds(times: Any) -> I64:
    microseconds: I64 = times.astype("datetime64[us]").view(np.int64)  # NaT is NO_TIME
    wrong = (microseconds < EARLIEST) | (microseconds > LATEST)
    if np.can_cast(times.dtype, "datetime64[us]"):  # The cast from a coarser unit wraps round in silence.
        wrong |= microseconds.view("datetime64[us]").astype(times.dtype) != times
    wrong &= ~np.isnat(times)
    if wrong.any():
        raise _out_of_range(times[wrong][0])
    return microseconds


def _out_of_range(time: object) -> DriftnestError:
    return DriftnestError(
        f"The time {time} is not between the years 1 and 9999, so nothing was learned. Check its unit."
    )
