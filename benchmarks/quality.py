"""Cluster quality on public streams and on the MDSC paper's experiments.

python -m benchmarks.quality DATA [--corpus CORPUS] [--engine uiclust] [--section streams] ...

Raw values go through the library, which labels as `driftnest run` does, on default settings.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.corpus import by_family, identity, load_corpus, split
from benchmarks.simulated import BLIND_SEEDS, simulated_streams
from benchmarks.streams import add_data_argument, class_names, load_aberdeen, load_stream, read_features
from benchmarks.tables import print_table
from driftnest.core.compiled import F64, I64
from driftnest.core.library import CLASSES
from driftnest.core.measures import Quality, evaluate
from driftnest.core.model.clusterer import StreamClusterer
from driftnest.core.synthetic.labelled import NOISE, Labelled
from driftnest.core.synthetic.synstream import TWENTY_D, synstream

TWELVE = (
    *("1CSurr", "4CR", "keystroke", "kdd99", "covertype", "coil20"),
    *("4CRE-V1", "UG_2C_2D", "GEARS_2C_2D", "interchangingRBF", "cluto-t7-10k", "2CDT"),
)
# The MDSC paper's Table 2: its name for a stream, ours, and its purity, F and Rand.
TABLE_2 = (
    ("Network", "kdd99", 0.99, 0.93, 0.94),
    ("Forest", "covertype", 0.89, 0.61, 0.66),
    ("Keystroke", "keystroke", 0.88, 0.65, 0.77),
    ("COIL", "coil20", 0.92, 0.81, 0.81),
    ("2CSurr", "1CSurr", 0.97, 0.89, 0.80),
    ("4CR", "4CR", 1.00, 0.98, 0.98),
    ("20D", "20D", 0.99, 0.94, 0.97),
)
SHORT_STREAM, SHORT_PERIOD = 10_000, 100
WEEK = 168
POLLUTANTS, WEATHER = ("PM2.5", "PM10", "SO2", "NO2", "CO", "O3"), ("TEMP", "PRES", "DEWP", "RAIN", "WSPM")


class Bench:
    def __init__(self, data: Path, corpus: Path | None, engine: type[StreamClusterer], rows: int) -> None:
        self.data, self.corpus, self.engine, self.rows = data, corpus, engine, rows
        self._streams: dict[str, Labelled] = {}

    def stream(self, name: str) -> Labelled:
        if name not in self._streams:
            whole = (
                Labelled.joined(synstream(TWENTY_D))
                if name == "20D"
                else load_stream(self.data, name, self.rows)
            )
            self._streams[name] = Labelled(whole.values[: self.rows], whole.truth[: self.rows])
        return self._streams[name]

    def label(self, values: F64, **settings: Any) -> I64:
        defaults = {"period": SHORT_PERIOD} if len(values) < SHORT_STREAM else {}
        return self.engine(**defaults | settings).learn_many(values)

    def score(self, name: str, **settings: Any) -> Quality:
        values, truth = self.stream(name)
        return evaluate(self.label(values, **settings), truth)[0]


def streams(bench: Bench) -> None:
    rows = []
    for name in TWELVE:
        quality = bench.score(name)
        rows.append((name, quality.ari, quality.identity, quality.coverage, quality.clusters, quality.ids))
    headings = ("stream", "ari", "identity", "coverage", "clusters in a window", "ids")
    print_table(headings, [*rows, _means(rows)], "Twelve public streams")


def paper(bench: Bench) -> None:
    rows = []
    for title, name, purity, f_measure, rand in TABLE_2:
        values, truth = bench.stream(name)
        if name == "kdd99":  # The paper scores normal traffic against all attacks.
            normal = [each.startswith("normal") for each in class_names(bench.data, name, bench.rows)]
            truth = np.array(normal, np.int64)[truth]
        ours = evaluate(bench.label(values), truth)[0]
        rows.append((title, ours.purity, purity, ours.f_measure, f_measure, ours.rand, rand, ours.coverage))
    headings = ("stream", "purity", "paper", "F", "paper", "Rand", "paper", "coverage")
    print_table(headings, [*rows, _means(rows)], "The MDSC paper's Table 2")


def noise(bench: Bench) -> None:
    clean, rows = bench.stream("4CR"), []
    for share in (0.0, 0.03, 0.05, 0.1):
        values, truth = clean.with_noise(
            share, clean.values.min(0), clean.values.max(0), np.random.default_rng(0)
        )
        clusters, real = bench.label(values), truth != NOISE
        quality = evaluate(clusters[real], truth[real])[0]
        of_noise = sum(real[clusters == each].mean() < 0.5 for each in np.unique(clusters[clusters >= 0]))
        rows.append((f"{share:.0%}", f"{quality.ari:.3f}", quality.coverage, quality.ids, of_noise))
    headings = ("noise", "ari on real points", "their coverage", "ids", "clusters mostly of noise")
    print_table(headings, rows, "4CR with uniform noise")


def sweep(bench: Bench) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for setting, choices in (("period", (50, 100, 250, 500, 1000)), ("horizon", (1, 2, 4, 8, 16))):
            for choice in choices:
                scores = [bench.score(name, **{setting: choice}) for name in TWELVE]
                yield (
                    setting,
                    choice,
                    *_means([("", each.ari, each.identity, each.coverage) for each in scores])[1:],
                )

    print_table(("setting", "value", "ari", "identity", "coverage"), rows(), "Means of the twelve streams")


def corpus(bench: Bench) -> None:
    """Whole-stream ARI on the streams that the parameters were chosen on, and on those kept aside."""
    if bench.corpus is None:
        return
    for title, streams in zip(("tuned on", "kept aside"), split(load_corpus(bench.corpus)), strict=True):
        scores = [identity(each.points, bench.engine) for each in streams]
        means = by_family(streams, scores)
        print_table(list(means), [tuple(means.values())], f"Identity on the streams {title}")
        rows = ((each.family, each.name, score) for each, score in zip(streams, scores, strict=True))
        print_table(("family", "stream", "identity"), rows)


def blind(bench: Bench) -> None:
    """The same on simulated streams that no choice was scored on."""
    streams = simulated_streams(BLIND_SEEDS)
    means = by_family(streams, (identity(each.points, bench.engine) for each in streams))
    print_table(list(means), [tuple(means.values())], "Identity on simulated streams kept aside")


def air(bench: Bench) -> None:
    """The paper's result: a few clusters a week, with a lasting background and a far more polluted one."""
    rows = []
    for title, values, pollutant in _air_feeds(bench):
        clusters = bench.label(values, period=WEEK)
        weeks = [set(clusters[start : start + WEEK]) - {-1} for start in range(0, len(clusters), WEEK)]
        presence = {each: fmean(each in week for week in weeks) for each in set.union(*weeks)}
        levels = {each: np.nanmean(pollutant[clusters == each]) for each in presence if presence[each] >= 0.2}
        few = fmean(2 <= len(week) <= 6 for week in weeks)
        chosen = max(levels, key=presence.__getitem__), max(levels, key=levels.__getitem__)
        cells = (f"{presence[each]:.0%}, {levels[each]:.0f}" for each in chosen)
        rows.append((title, f"{few:.0%}", len(presence), f"{np.mean(clusters >= 0):.0%}", *cells))
    headings = ("feed", "weeks with 2 to 6 clusters", "ids", "coverage", "most lasting", "most polluted")
    print_table(headings, rows, "Air quality: the last two columns give weeks present, and mean NOx or PM2.5")


def _air_feeds(bench: Bench) -> Iterator[tuple[str, F64, F64]]:
    names, values = load_aberdeen(bench.data)
    nox = values[:, names.index("Nitrogen oxides as nitrogen dioxide")]
    yield "Aberdeen, ten pollutants", values, nox
    yield "Aberdeen, the paper's seven", values[:, ["PM10" not in name for name in names]], nox
    for path in sorted(bench.corpus.glob("stations/*.csv.gz")) if bench.corpus else ():
        values = read_features(path, POLLUTANTS)
        yield path.name.removesuffix(".csv.gz"), values, values[:, 0]
    for path in sorted(bench.data.glob("air/PRSA_Data_*.csv")):
        values = read_features(path, POLLUTANTS + WEATHER)
        yield f"{path.name.split('_')[2]} with weather", values, values[:, 0]


def _means(rows: list[Any]) -> tuple[object, ...]:
    return "mean", *(fmean(column) for column in list(zip(*rows, strict=True))[1:])


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section for section in (corpus, blind, streams, paper, noise, sweep, air)
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument(
        "--corpus", type=Path, help="a folder with clusters/FAMILY/*.csv.gz and stations/*.csv.gz"
    )
    parser.add_argument("--engine", choices=CLASSES, default="mdsc")
    parser.add_argument("--section", choices=SECTIONS, action="append", help="default: all")
    parser.add_argument("--rows", type=int, default=50_000, help="of each stream")
    options = parser.parse_args(arguments)
    bench = Bench(options.data, options.corpus, CLASSES[options.engine], options.rows)
    for section in options.section or SECTIONS:
        SECTIONS[section](bench)


if __name__ == "__main__":
    main(sys.argv[1:])
