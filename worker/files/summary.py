"""What a run found, in a few lines for the terminal."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from driftnest.core.interface.batch import FIRST_REFUSAL
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.events import Message
from driftnest.worker.files.folder import REPORT
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.overviews import joined
from driftnest.worker.report import Input, write_report
from driftnest.worker.report.time_scales import time_scales

MOST_MODELS, MOST_CLUSTERS, MOST_VERDICTS = 3, 8, 5

_STATUSES = ("in clusters", "outliers", "while warming up", "with no data")


class Summary:
    def __init__(self, out: Path) -> None:
        self._report, self._dead_letters = out / REPORT, out / "dead-letters.jsonl"
        self.pipelines: list[Pipeline] = []
        self.statuses = np.zeros(FIRST_REFUSAL, np.int64)
        self.late = 0
        self.model_file: Path | None = None
        self.events: Counter[str] = Counter()
        self.rejections: Counter[str] = Counter()
        self._examples: dict[str, DeadLetter] = {}
        self._sustained: deque[dict[str, str]] = deque(maxlen=MOST_VERDICTS)
        self._faults: deque[dict[str, str]] = deque(maxlen=MOST_VERDICTS)
        self._undecided: dict[str, dict[str, str]] = {}  # by episode

    @property
    def points(self) -> int:
        return int(self.statuses.sum())

    def add(self, outputs: Outputs) -> None:
        self.count(outputs.labels.statuses, int(np.count_nonzero(outputs.labels.late)))
        for message in outputs.messages:
            self.count_event(message)
        for letter in outputs.dead_letters:
            self.reject(letter)

    def count(self, statuses: ArrayLike, late: int) -> None:
        self.statuses += np.bincount(np.asarray(statuses, np.int64), minlength=FIRST_REFUSAL)[:FIRST_REFUSAL]
        self.late += late

    def count_event(self, message: Message) -> None:
        if message.stream == "catalog":
            return
        event, kind = message.body, message.body["type"]
        self.events[kind] += 1
        if kind == "drift.suspected":
            self._undecided[event["episode"]] = event
        elif kind.startswith("drift."):
            self._undecided.pop(event["episode"], None)
        if kind == "drift.sustained":
            self._sustained.append(event)
        elif kind in ("data.gap", "data.stuck"):
            self._faults.append(event)

    def reject(self, letter: DeadLetter) -> None:
        self.rejections[letter.reason] += 1
        self._examples.setdefault(letter.reason, letter)

    def lines(self) -> list[str]:
        """They hold users' text as it is."""
        shares = [
            f"{count:,} {words}" for count, words in zip(self.statuses, _STATUSES, strict=True) if count
        ]
        lines = [f"Points: {self.points:,} ({', '.join(shares)})"]
        if self.late:
            lines.append(
                f"  {self.late:,} came late, and were not learned from. Are the rows in order of time?"
            )
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.rejections.most_common())
        letters = f"{self.rejections.total():,} ({reasons}), in {self._dead_letters}"
        lines.append(f"Dead letters: {letters if self.rejections else 'none'}")
        if passed_over := sum(pipeline.intake.passed_over for pipeline in self.pipelines):
            lines.append(f"Records passed over: {passed_over:,}")
        if waiting := sum(pipeline.intake.joiner.waiting for pipeline in self.pipelines):
            lines.append(f"Readings whose points are still open: {waiting:,}")
        remarks = [
            f"  {line}" for each in self.pipelines if each.neighbours for line in each.neighbours.remarks()
        ]
        saved = [f"Models saved: {self.model_file}"] if self.model_file else []
        return [*lines, *self._clusters(), *self._drift(), *remarks, *saved, f"Report: {self._report}"]

    def write_report(self, path: Path, inputs: InputFiles) -> None:
        example = self._example().message if self.rejections else ""
        source = Input(inputs.title, inputs.units, self.points, self.rejections.total(), example)
        write_report(self.pipelines, path, source)

    def failure(self) -> str:
        if not self.rejections and any(pipeline.intake.passed_over for pipeline in self.pipelines):
            return "Every record was passed over. Check the values of where and features."
        if not self.rejections:
            return "There are no records. Give a file with some."
        example = self._example()
        return (
            f"Every record was rejected ({self.rejections.total():,}, in {self._dead_letters}). "
            f"At offset {example.offset}: {example.message}"
        )

    def _example(self) -> DeadLetter:
        """Of the commonest reason."""
        return self._examples[self.rejections.most_common(1)[0][0]]

    def _clusters(self) -> Iterator[str]:
        entries = [(pipeline, entry) for pipeline in self.pipelines for entry in pipeline.entries()]
        for pipeline, entry in entries[:MOST_MODELS]:
            clusters = pipeline.model(entry.key).catalog().clusters()
            live = sorted((each for each in clusters if each.state == "live"), key=lambda each: -each.size)
            whose = f" of {entry.name}" if len(entries) > 1 else ""
            yield f"Clusters{whose} at the end: {len(live) or 'none'}"
            total = max(1, sum(cluster.size for cluster in live))
            for cluster in live[:MOST_CLUSTERS]:
                yield f"  {cluster.id:>3}  {cluster.size / total:4.0%}  {cluster.description}"
            if len(live) > MOST_CLUSTERS:
                yield f"  and {len(live) - MOST_CLUSTERS:,} smaller"
        if len(entries) > MOST_MODELS:
            yield f"Models: {len(entries):,} in all"

    def _drift(self) -> Iterator[str]:
        sustained, temporary = self.events["drift.sustained"], self.events["drift.temporary"]
        undecided = self.events["drift.suspected"] - sustained - temporary
        counts = {"sustained": sustained, "temporary": temporary, "still undecided": undecided}
        verdicts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count > 0)
        models = joined(pipeline.overviews() for pipeline in self.pipelines).rows
        learning = np.count_nonzero(~models["judging"])
        yield f"Drift: {verdicts or ('not judged' if learning == len(models) else 'none')}"
        yield from self._listed("sustained", list(self._sustained), sustained, len(models))
        yield from self._listed("undecided", list(self._undecided.values()), undecided, len(models))
        if len(models) == 1:
            (model,) = (each.model(entry.key) for each in self.pipelines for entry in each.entries())
            yield f"  {time_scales(model)}"
        elif learning:
            yield f"  {learning:,} of {len(models):,} models have too few points to judge drift yet."
        if faults := self.events["data.gap"] + self.events["data.stuck"]:
            yield f"Gaps and stuck sensors: {faults:,}"
            yield from self._listed("of these", list(self._faults), faults, len(models))

    def _listed(self, kind: str, events: list[dict[str, str]], count: int, models: int) -> Iterator[str]:
        if count > MOST_VERDICTS:
            yield f"  The last {MOST_VERDICTS} {kind}:"
        for event in events[-MOST_VERDICTS:]:
            yield f"  {event['model']}: {event['summary']}" if models > 1 else f"  {event['summary']}"
