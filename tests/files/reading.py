"""Small files in, and what the reader made of them out."""

import base64
import io
import json
import math
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.parquet

from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import format_time
from driftnest.worker.cli import main
from driftnest.worker.files.chunks import Chunk
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings


@dataclass
class Read:
    features: list
    said: str
    times: list
    rows: list  # of values, with None for a missing one
    keys: list
    ids: list
    rejected: dict  # row number: (reason, bytes)


def save(folder, *contents):
    paths = [folder / f"file{at}" for at in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return paths


def read(folder, *contents, **settings):
    of_files = {each.name: settings.pop(each.name) for each in fields(FileSettings) if each.name in settings}
    with InputFiles(
        FileSettings(files=tuple(save(folder, *contents)), **of_files), FieldSettings(**settings)
    ) as feed:
        whole = Chunk.join([*feed.chunks(timed=True)])
    good = whole[whole.good()]
    values = [] if good.values is None else good.values.tolist()
    return Read(
        feed.features,
        "\n".join(feed.describe() + feed.remarks()),
        [None if time == NO_TIME else format_time(time) for time in good.times.tolist()],
        [[None if math.isnan(value) else value for value in row] for row in values],
        *([] if column is None else column.tolist() for column in (good.keys, good.ids)),
        {int(row): (whole.problems[row].reason, whole.raw[row]) for row in np.flatnonzero(~whole.good())},
    )


def hours(count, start="2015-01-01T00:00", form="%Y-%m-%dT%H:%M:%SZ"):
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return [(first + timedelta(hours=hour)).strftime(form) for hour in range(count)]


def station(count=600, name="north", seed=0):
    """A simulated hourly table with two clusters and some empty cells."""
    random = np.random.default_rng(seed)
    values = (random.normal(size=(count, 2)) + 20 * random.integers(2, size=(count, 1))).round(3)
    rows = [
        f"{name}{at},{time},{name},{'' if at % 37 == 0 else ozone},{no2}"
        for at, (time, (ozone, no2)) in enumerate(zip(hours(count), values.tolist(), strict=True))
    ]
    return "\n".join(["id,time,site,ozone,no2", *rows, ""])


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def driftnest(*arguments):
    return main([*map(str, arguments)])


def output(folder, stream):
    lines = [json.loads(line) for line in (folder / f"{stream}.jsonl").read_bytes().splitlines()]
    return [
        line | {"value": base64.b64decode(line["value"])} if line.get("value") else line for line in lines
    ]


def recorded(partition, payload, key=None, **more):
    fields = {"topic": "air", "partition": partition, "offset": 7, "key": key, "payload": payload}
    return json.dumps(fields | more) + "\n"
