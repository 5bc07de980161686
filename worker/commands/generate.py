"""Write a simulated stream as CSV, with each point's true class in `label`.

STREAM is a SynStream such as B2C10D20 (200,000 points, 10 clusters, 20 features; with C5-10 clusters
come and go), the MDSC paper's 20d, the UIClust paper's sdwcd, sdccl, ncd100 or wcd1000, or air: two
years of an hourly air-quality feed, which has times and no classes. openaq is that feed as JSON
Lines in OpenAQ's shape, with one reading in each record. network is 30 weeks of five such stations.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kinds import POSITIONAL

if TYPE_CHECKING:
    from driftnest.core.synthetic.air import AirFeed
    from driftnest.core.synthetic.labelled import Labelled


@dataclass(frozen=True, kw_only=True)
class GenerateSettings:
    """Stream"""

    stream: Annotated[str, "such as B2C10D20, 20d, sdwcd, air, openaq or network", POSITIONAL]
    out: Annotated[Path, "the file to write, compressed if it ends in .gz; - is standard output"] = Path("-")
    seed: Annotated[int, "the same seed gives the same stream"] = 0
    noise: Annotated[float, "SynStream: the share of points that are uniform noise, labelled -1"] = 0.0
    drift_interval: Annotated[int | None, "SynStream: points between drifts (default: 5000)"] = None

    def __post_init__(self) -> None:
        if (
            self.seed < 0
            or not 0 <= self.noise <= 1
            or (self.drift_interval is not None and self.drift_interval < 1)
        ):
            raise DriftnestError(
                "A setting is out of range. Give seed from 0, noise from 0 to 1 and drift-interval from 1."
            )


def main(settings: GenerateSettings) -> int:
    import pyarrow as pa
    from pyarrow import csv

    tables = map(pa.table, _columns(settings))
    first = next(tables)
    plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
    piped = settings.out == Path("-")
    with open(sys.stdout.fileno(), "wb", closefd=False) if piped else pa.output_stream(settings.out) as file:
        if settings.stream.lower() == "openaq":
            file.write(b"".join(_as_readings(first.to_pylist())))
            return 0
        with csv.CSVWriter(file, first.schema, write_options=plain) as writer:
            for table in itertools.chain([first], tables):
                writer.write(table)
    return 0


def _columns(settings: GenerateSettings) -> Iterator[dict[str, Any]]:
    from driftnest.core.synthetic.air import simulate_air
    from driftnest.core.synthetic.chunks import STREAMS, chunks
    from driftnest.core.synthetic.network import simulate_network
    from driftnest.core.synthetic.synstream import INTERVAL, TWENTY_D, Shape, synstream

    name = settings.stream.lower()
    if shape := TWENTY_D if name == "20d" else Shape.parse(name):
        parts = synstream(shape, settings.seed, settings.noise, settings.drift_interval or INTERVAL)
        return map(_labelled_columns, parts)
    if name not in (*STREAMS, "air", "openaq", "network"):
        raise DriftnestError(
            f"There is no stream called {settings.stream!r}. Give a shape such as B2C10D20, "
            f"or one of 20d, {', '.join(STREAMS)}, air, openaq and network."
        )
    if settings.noise or settings.drift_interval:
        raise DriftnestError(
            f"{name} has a fixed recipe. Remove noise and drift-interval, or give a SynStream."
        )
    if name in ("air", "openaq"):
        return iter([_air_columns(simulate_air(settings.seed))])
    if name == "network":
        return iter([_network_columns(simulate_network(settings.seed))])
    return map(_labelled_columns, chunks(name, settings.seed))


def _as_readings(rows: list[dict[str, Any]]) -> Iterator[bytes]:
    import orjson

    for row in rows:
        common = {"locationId": 1, "location": "Simulated roadside", "date": {"utc": row.pop("time")}}
        for name, value in row.items():
            if value is not None:
                yield orjson.dumps(common | {"parameter": name, "value": value, "unit": "µg/m³"}) + b"\n"


def _labelled_columns(part: "Labelled") -> dict[str, Any]:
    features = {f"x{index}": column for index, column in enumerate(part.values.astype("float32").T)}
    return features | {"label": part.truth}


def _network_columns(feeds: dict[str, "AirFeed"]) -> dict[str, Any]:
    """A row for each station in turn, hour by hour."""
    import numpy as np

    names, times, _ = first = next(iter(feeds.values()))
    values = np.stack([feed.values for feed in feeds.values()], axis=1).reshape(-1, len(names))
    rows = first._replace(times=np.repeat(times, len(feeds)), values=values)
    return {"station": [*feeds] * len(times)} | _air_columns(rows)


def _air_columns(feed: "AirFeed") -> dict[str, Any]:
    import numpy as np

    names, times, values = feed
    stamps = np.datetime_as_string(times.view("datetime64[us]"), "s", "UTC")
    return {"time": stamps} | dict(zip(names, np.ma.masked_invalid(values).T, strict=True))
