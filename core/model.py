"""One model: a compiled frame, the names of its features and its diary."""

import functools
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from driftnest.core.batch import MAX_FEATURES, NO_TIME, WRONG_LENGTH, Batch, Labels, as_moment, codes_of
from driftnest.core.catalog import Catalog
from driftnest.core.compiled import I64
from driftnest.core.diary import Diary
from driftnest.core.drift import explain
from driftnest.core.errors import DriftnestError
from driftnest.core.events import CatalogUpdate, DriftEvent, FeatureChange, Moment, News
from driftnest.core.frame import DONE, FRAMES, MUST_WIDEN, Frame, feed
from driftnest.core.prose import MICROSECOND
from driftnest.core.roster import LIVE
from driftnest.core.settings import ModelSettings

# How much of its past a model keeps: rows of history, values in them, and diary entries. A brief
# model is one of many.
_FULL_PAST, _BRIEF_PAST = (4096, 2**18, 600), (64, 2**12, 8)


class Model:
    def __init__(self, settings: ModelSettings, brief: bool = False) -> None:
        self.settings, self.brief = settings, brief
        self.names: list[str] = []
        self.frame: Frame = _template(settings.engine).copy()
        self.diary = Diary((_BRIEF_PAST if brief else _FULL_PAST)[2])

    def configure(self, settings: ModelSettings) -> None:
        """Use these settings from the next point on."""
        if settings.engine != self.settings.engine:
            raise DriftnestError(
                f"This model was built by {self.settings.engine}, so {settings.engine} cannot continue it. "
                f"Set engine back to {self.settings.engine}, or start the model afresh."
            )
        self.settings, frame = settings, self.frame
        if not self.names:
            return
        clock = frame.clock
        if clock.period_span != settings.period.span:
            clock.period_end = NO_TIME
        clock.period_points, clock.period_span = settings.period.points, settings.period.span
        if settings.period.points:
            frame.engine.period = settings.period.points
        winter = datetime(2025, 1, 1, tzinfo=settings.zone())
        standard = (winter.utcoffset() or timedelta()) - (winter.dst() or timedelta())
        frame.utc_offset = standard // MICROSECOND
        rows, values, _ = _BRIEF_PAST if self.brief else _FULL_PAST
        frame.history.most_rows = max(64, min(rows, 1 << (values // len(self.names)).bit_length() - 1))
        frame.scaler.configure(settings, self.names)
        frame.engine.configure(settings)
        frame.judge.configure(settings)

    def refusal(self, status: int, width: int) -> str:
        """Why a point of `width` values was refused with this status."""
        if status == WRONG_LENGTH:
            return (
                f"The point has {width} values, but this model's first array had {self.frame.array_length}. "
                "Send the same length, with null for a missing value."
            )
        return (
            f"The point would take the model past {MAX_FEATURES} features. "
            "Check that feature names do not vary, or name the ones to use in the features setting."
        )

    def catalog(self) -> Catalog:
        return Catalog(self.frame.engine.roster, self.frame.scaler, self.names)

    def widen(self, names: Sequence[str], at: Moment) -> list[News]:
        """Take on the features in `names` that are new. Those after the first point are reported."""
        known = set(self.names)
        joined = [name for name in dict.fromkeys(names) if name not in known]
        self.names = self.names + joined
        frame = self.frame
        frame.resize(feature=len(self.names))
        frame.codes[:] = codes = codes_of(tuple(self.names))
        frame.code_order[:] = order = np.argsort(codes)
        frame.sorted_codes[:] = codes[order]
        frame.ledger.join(len(known))
        self.configure(self.settings)
        return self.note([_joined(name, at) for name in joined] if known else [])

    def take_news(self, at: Moment) -> list[News]:
        """Report what the last point raised, and give the frame the room it asked for."""
        frame = self.frame
        news: list[News] = [*explain(frame.judge, frame.scaler, self.names, at)]
        while not frame.engine.catch_up():
            frame.grow()
        if frame.engine.roster.notice_count:
            news += self.catalog().take_news(at)
        frame.grow()
        if (rows := frame.history.rows_wanted(len(frame.ledger.counts))) > frame.layout.sizes["past"]:
            frame.resize(past=rows)
        return self.note(news)

    def retire(self, at: Moment) -> list[News]:
        """End every live cluster, because the model is being dropped."""
        roster = self.frame.engine.roster
        for slot in np.flatnonzero(roster.states == LIVE).tolist():
            roster.retire(slot)
        return self.take_news(at)

    def note(self, news: list[News]) -> list[News]:
        for item in news:
            if not isinstance(item, CatalogUpdate):
                self.diary.add(item)
        return news


def label(
    model_of: Callable[[int], Model],
    addresses: I64,
    batch: Batch,
    labels: Labels,
    points: range,
    learning: bool,
) -> Iterator[tuple[int, list[News]]]:
    """Fill `labels` for `points`, and yield each point's news.

    `addresses[i]` is where the frame of `model_of(i)` is, and is kept so.
    """
    position = points.start
    while position < points.stop:
        like = model_of(position).frame
        why, position = feed(like, addresses, batch.rows, labels, position, points.stop, learning)
        if why == DONE:
            return
        model, at = model_of(position), moment_of(batch, position)
        address = model.frame.address
        news = model.widen(batch.names_of(position), at) if why == MUST_WIDEN else model.take_news(at)
        if model.frame.address != address:
            ahead = addresses[position:]
            ahead[ahead == address] = model.frame.address
        if news:
            yield position, news
        position += why != MUST_WIDEN


def moment_of(batch: Batch, point: int) -> Moment:
    return as_moment(batch.rows.offsets[point], batch.rows.times[point])


@functools.cache
def _template(engine: str) -> Frame:
    return FRAMES[engine]()


def _joined(name: str, at: Moment) -> DriftEvent:
    return DriftEvent(
        type="data.joined",
        at=at,
        summary=f"A new feature, {name}, has joined the model.",
        episode=at.offset,
        since=at,
        causes=("new_feature",),
        features=(FeatureChange(name, None, None),),
        feature=name,
    )
