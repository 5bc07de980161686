"""Score the assignments that `run` gave a table, window by window.

Give the files and field settings that `run` had. With a column of true classes you get ARI, identity,
purity, F, Rand and entropy; coverage, silhouette and SSE need none.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from driftnest.core.errors import DriftnestError
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.settings.files import FileSettings


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings:
    """Scoring"""

    assignments: Annotated[Path, "the folder that run wrote, or its assignments.jsonl"]
    label: Annotated[str | None, "the column of true classes (default: label, if there is one)"] = None
    ignore: Annotated[tuple[str, ...], "a class whose points are not scored, such as noise"] = ()
    window: Annotated[int | None, "points in a window (default: 1000, or 100 under 10,000 points)"] = None
    by_window: Annotated[bool, "print each window's measures, not the whole stream's"] = False
    json: Annotated[bool, "print a JSON object a line, not a table"] = False

    def __post_init__(self) -> None:
        if self.window is not None and self.window < 2:
            raise DriftnestError(f"window is {self.window}, which holds no pair of points. Give 2 or more.")


def main(files: FileSettings, settings: EvaluateSettings, fields: FieldSettings) -> int:
    import orjson

    from driftnest.core.measures import evaluate
    from driftnest.worker.files.scoring import read_outcome

    outcome = read_outcome(files, fields, settings.assignments, settings.label, settings.ignore)
    overall, windows = evaluate(outcome.clusters, outcome.truth, outcome.values, settings.window)
    rows = [asdict(overall)]
    if settings.by_window:
        rows = [{"offset": int(outcome.offsets[start])} | asdict(quality) for start, quality in windows]
        for row in rows:  # Within one window these repeat ari and clusters.
            del row["identity"], row["ids"]
    if settings.json:
        print(*(orjson.dumps(row).decode() for row in rows), sep="\n")
    elif settings.by_window:
        for cells in (rows[0], *(map(_shown, row.values()) for row in rows)):
            print("".join(f"{cell:>11}" for cell in cells))
    else:
        print(*(f"{name:<11}{_shown(value):>10}" for name, value in rows[0].items()), sep="\n")
    return 0


def _shown(value: Any) -> str:
    return "-" if value != value else f"{value:.3f}" if isinstance(value, float) else str(value)
