"""What `name` and `mute` tell the workers."""

from dataclasses import dataclass
from typing import Annotated

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import Span, Zoned
from driftnest.worker.settings.kinds import POSITIONAL


@dataclass(frozen=True, kw_only=True)
class ReceiptSettings:
    """Commands"""

    wait: Annotated[float, "seconds to wait for a worker to take the command"] = 10


@dataclass(frozen=True, kw_only=True)
class NameSettings(ReceiptSettings):
    """Naming"""

    name: Annotated[str, "what to call the cluster; '' takes its name away", POSITIONAL]
    model: Annotated[str, "the cluster's model, as outputs give it"]
    cluster: Annotated[int, "the cluster's id"]
    generation: Annotated[int | None, "refuse unless the model is of this generation"] = None


@dataclass(frozen=True, kw_only=True)
class MuteSettings(ReceiptSettings, Zoned):
    """Muting"""

    keys: Annotated[tuple[str, ...], "the keys, as their models' names end", POSITIONAL] = ()
    all_keys: Annotated[bool, "every point, with a key or without"] = False
    start: Annotated[str | None, "when it begins, in event time (default: now)"] = None
    end: Annotated[str | None, "when it ends"] = None
    for_: Annotated[Span | None, "how long it lasts, such as 4h, in place of end"] = None
    cancel: Annotated[bool, "unmute these keys over this span"] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.keys) == self.all_keys:
            raise DriftnestError("It is not clear what to mute. Give either some keys or --all-keys.")
        if (self.end is None) == (self.for_ is None):
            raise DriftnestError("It is not clear how long to mute for. Give either --end or --for.")
