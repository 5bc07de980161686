"""Assignments, written straight from arrays into JSON Lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
import orjson

from driftnest.core.compiled import I64, U8, kernel
from driftnest.core.interface.batch import FIRST_REFUSAL, NO_TIME, OUTLIER, STATUS_NAMES, Labels
from driftnest.schemas.enrichment import RecordHeader
from driftnest.schemas.records import Points


class UnusualFeature(TypedDict):
    name: str
    value: float
    usual: Annotated[float, "At the centre of the nearest cluster."]


class Assignment(TypedDict):
    """The label that one point got when it arrived."""

    model: Annotated[str, "topic/partition, or topic/partition/key."]
    generation: Annotated[int, "Rises when the model is started afresh."]
    offset: Annotated[int, "Of the input record. In `run`, the data row's number, from 0."]
    topic: NotRequired[Annotated[str, "Of the input record. Earlier releases sent none."]]
    partition: NotRequired[Annotated[int, "Of the input record. Earlier releases sent none."]]
    id: Annotated[str | float | None, "The point's own id."]
    time: Annotated[str | None, "ISO 8601, UTC."]
    cluster: Annotated[int | None, "null unless the status is member."]
    status: Literal["member", "outlier", "warming_up", "no_data"]
    outlier_score: Annotated[float | None, "From 0 to 1, with 0.5 at a cluster's edge."]
    name: NotRequired[Annotated[str, "The cluster's, if `driftnest name` has given it one."]]
    muted: NotRequired[
        Annotated[bool, "The point is in a span of `driftnest mute`, so it was only labelled."]
    ]
    missing: NotRequired[Annotated[int, "How many of the model's features the point lacks."]]
    late: NotRequired[Annotated[bool, "The point was labelled, but not learned or judged."]]
    unusual: NotRequired[
        Annotated[list[UnusualFeature], "What makes an outlier one, the farthest off first."]
    ]
    element: NotRequired[Annotated[int, "With `each`: the point's place in its record's list, from 0."]]
    records: NotRequired[
        Annotated[list[int], "With `measure`: the offsets of its readings. `offset` is the first."]
    ]
    partitions: NotRequired[Annotated[list[int], "In a regrouped topic: the partition of each of `records`."]]
    record: NotRequired[Annotated[dict[str, Any] | None, "With `enrich`: the input record, as JSON."]]
    headers: NotRequired[Annotated[list[RecordHeader], "With `enrich`: that record's headers."]]
    truncated: NotRequired[Annotated[bool, "With `enrich`: the record and its headers were too large."]]


@dataclass(frozen=True)
class Lines:
    """JSON Lines in one buffer. Line i is data[bounds[i] : bounds[i + 1]], with its newline."""

    data: U8
    bounds: I64

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def split(self) -> list[bytes]:
        return self.data.tobytes().split(b"\n")[:-1]


def line_prefix(model: str, generation: int) -> bytes:
    """The bytes with which each of a model's assignments begins."""
    return orjson.dumps({"model": model, "generation": generation})[:-1] + b',"offset":'


def with_notes(prefix: bytes, name: str | None, muted: bool) -> bytes:
    """A prefix with what an operator has said of the point and its cluster."""
    notes = (b'"name":%b,' % orjson.dumps(name) if name else b"") + b'"muted":true,' * muted
    return prefix.removesuffix(b'"offset":') + notes + b'"offset":'


def with_sources(line_prefixes: Sequence[bytes], which: I64, points: Points) -> tuple[Sequence[bytes], I64]:
    """If points need them, a prefix for each, which says what in the input it came from."""
    records, elements, enrichment = points.joined_from, points.elements, points.enrichment
    if records is None and elements is None and enrichment is None:
        return line_prefixes, which
    starts = [prefix.removesuffix(b'"offset":') for prefix in line_prefixes]
    columns: list[Iterator[bytes]] = [map(starts.__getitem__, which.tolist())]
    if records is not None:
        columns.append(map(b'"records":%b,'.__mod__, map(orjson.dumps, records)))
    if points.joined_partitions is not None:
        columns.append(map(b'"partitions":%b,'.__mod__, map(orjson.dumps, points.joined_partitions)))
    if elements is not None:
        columns.append(map(b'"element":%d,'.__mod__, elements.tolist()))
    if enrichment is not None:
        columns.append(iter(enrichment))
    # A batch that ran out of time has fewer labels than points.
    return [b"".join(parts) + b'"offset":' for parts in zip(*columns, strict=False)], np.arange(len(which))


def encode_assignments(
    line_prefixes: Sequence[bytes],
    which: I64,
    topic: str,
    partitions: I64,
    offsets: I64,
    ids: Sequence[Any] | None,
    times: I64,
    labels: Labels,
    unusual_names: Sequence[str],
) -> Lines:
    """One line for each point that was not refused. Point i begins with `line_prefixes[which[i]]`."""
    id_array = np.frombuffer(b"" if ids is None else orjson.dumps(ids), np.uint8)
    lengths = np.fromiter(map(len, line_prefixes), np.int64, len(line_prefixes))
    ends = np.cumsum(lengths)
    unusual = _unusual_array(labels, unusual_names)
    place = np.frombuffer(b',"topic":%b,"partition":' % orjson.dumps(topic), np.uint8)
    room = len(id_array) + (len(place) + _MOST_BYTES) * len(offsets)
    room += len(unusual) + _UNUSUAL_BYTES * len(unusual_names)
    data = np.empty(int(lengths[which].sum()) + room, np.uint8)
    bounds = np.zeros(len(offsets) + 1, np.int64)
    prefixes = np.frombuffer(b"".join(line_prefixes), np.uint8)
    count = _write(
        data,
        bounds,
        prefixes,
        (ends - lengths)[which],
        ends[which],
        offsets,
        place,
        partitions,
        id_array,
        times,
        labels,
        unusual,
    )
    return Lines(data[: bounds[count]], bounds[: count + 1])


def _unusual_array(labels: Labels, names: Sequence[str]) -> U8:
    """One JSON array of each unusual feature's name, value and usual value."""
    cells = np.empty((len(names), 3), object)
    if names:
        cells[:, 0], cells[:, 1:] = names, labels.unusual_values[labels.unusual_features > 0]
    return np.frombuffer(orjson.dumps(cells.ravel().tolist()), np.uint8)


def _text(text: str) -> U8:
    return np.frombuffer(text.encode(), np.uint8)


_MOST_BYTES = 210  # of a line, beyond its prefix, topic and id
_ID, _TIME, _CLUSTER, _NULL = map(_text, (',"id":', ',"time":', ',"cluster":', "null"))
_MISSING, _LATE, _END = map(_text, (',"missing":', ',"late":true', "}\n"))
_UNUSUAL_BYTES = 48  # for each unusual feature, beyond its name and numbers
_FIRST_NAME, _NEXT_NAME, _VALUE, _USUAL, _UNUSUAL_END = map(
    _text, (',"unusual":[{"name":', '},{"name":', ',"value":', ',"usual":', "}]")
)
_STATUSES = [f',"status":"{name}","outlier_score":' for name in STATUS_NAMES]
_STATUS_TEXT, _STATUS_BOUNDS = _text("".join(_STATUSES)), np.cumsum([0, *map(len, _STATUSES)])
_QUOTE, _BACKSLASH, _COMMA, _ZERO, _DOT, _DASH, _COLON, _T, _Z = b'"\\,0.-:TZ'
_DAY = 86_400_000_000


@kernel
def _write(
    data: U8,
    bounds: I64,
    prefixes: U8,
    prefix_starts: I64,
    prefix_ends: I64,
    offsets: I64,
    place: U8,
    partitions: I64,
    ids: U8,
    times: I64,
    labels: Labels,
    unusual: U8,
) -> int:
    clusters, statuses, scores, missing, late, unusual_features, _, _ = labels
    at = count = id_end = unusual_end = 0
    for point in range(len(offsets)):
        id_start = id_end + 1
        id_end = _element_end(ids, id_start)
        status = statuses[point]
        if status >= FIRST_REFUSAL:
            continue
        at = _copy(data, at, prefixes, prefix_starts[point], prefix_ends[point])
        at = _put(data, _number(data, at, offsets[point]), place)
        at = _put(data, _number(data, at, partitions[point]), _ID)
        at = _copy(data, at, ids, id_start, id_end) if len(ids) else _put(data, at, _NULL)
        at = _put(data, at, _TIME)
        at = _put(data, at, _NULL) if times[point] == NO_TIME else _time(data, at, times[point])
        at = _put(data, at, _CLUSTER)
        at = _put(data, at, _NULL) if clusters[point] < 0 else _number(data, at, clusters[point])
        at = _copy(data, at, _STATUS_TEXT, _STATUS_BOUNDS[status], _STATUS_BOUNDS[status + 1])
        if np.isnan(scores[point]):
            at = _put(data, at, _NULL)
        else:
            thousandths = int(min(max(scores[point], 0.0), 1.0) * 1000 + 0.5)
            data[at] = _ZERO + thousandths // 1000
            at = _digits(data, at + 1, _DOT, thousandths % 1000, 3)
        if missing[point] > 0:
            at = _number(data, _put(data, at, _MISSING), missing[point])
        if late[point]:
            at = _put(data, at, _LATE)
        if status == OUTLIER and unusual_features[point, 0] > 0:
            for rank in range(np.count_nonzero(unusual_features[point])):
                for field in (_NEXT_NAME if rank > 0 else _FIRST_NAME, _VALUE, _USUAL):
                    start, unusual_end = unusual_end + 1, _element_end(unusual, unusual_end + 1)
                    at = _copy(data, _put(data, at, field), unusual, start, unusual_end)
            at = _put(data, at, _UNUSUAL_END)
        count += 1
        bounds[count] = at = _put(data, at, _END)
    return count


@kernel
def _element_end(array: U8, at: int) -> int:
    """Where the element that starts at `at` ends, in a compact JSON array of text and numbers."""
    quoted = False
    while at < len(array) - 1 and (quoted or array[at] != _COMMA):
        quoted ^= array[at] == _QUOTE
        at += 2 if array[at] == _BACKSLASH else 1
    return at


@kernel
def _copy(data: U8, at: int, source: U8, start: int, end: int) -> int:
    for index in range(end - start):
        data[np.uint64(at + index)] = source[np.uint64(start + index)]
    return at + end - start


@kernel
def _put(data: U8, at: int, text: U8) -> int:
    return _copy(data, at, text, 0, len(text))


@kernel
def _number(data: U8, at: int, value: int) -> int:
    width, rest = 1, value
    while rest >= 10:
        width, rest = width + 1, rest // 10
    return _digits(data, at - 1, data[at - 1], value, width)


@kernel
def _digits(data: U8, at: int, lead: int, value: int, width: int) -> int:
    """One byte, then `value` padded with zeros."""
    data[at] = lead
    rest, ten = np.uint64(value), np.uint64(10)
    for place in range(width):
        data[np.uint64(at + width - place)] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    return at + width + 1


@kernel
def _time(data: U8, at: int, time: int) -> int:
    # Days count from 1 March of year 0, so that each year ends with its leap day.
    era, day = divmod(time // _DAY + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    seconds, microseconds = divmod(time % _DAY, 1_000_000)
    at = _digits(data, at, _QUOTE, 400 * era + year + (month >= 10), 4)
    at = _digits(data, at, _DASH, (month + 2) % 12 + 1, 2)
    at = _digits(data, at, _DASH, day - (153 * month + 2) // 5 + 1, 2)
    at = _digits(data, at, _T, seconds // 3600, 2)
    at = _digits(data, at, _COLON, seconds // 60 % 60, 2)
    at = _digits(data, at, _COLON, seconds % 60, 2)
    if microseconds:
        at = _digits(data, at, _DOT, microseconds, 6)
    data[at], data[at + 1] = _Z, _QUOTE
    return at + 2
