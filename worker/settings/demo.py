"""How the demo runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

SHOW_SECONDS = 20


@dataclass(frozen=True, kw_only=True)
class DemoSettings:
    """Demo"""

    out: Annotated[Path, "the folder for the outputs and report.html"] = Path("driftnest-demo")
    speed: Annotated[
        float | None,
        f"a multiple of event time; 0 is flat out (default: all in {SHOW_SECONDS} s on a terminal, else 0)",
    ] = None
    port: Annotated[int, "the live view's port; 0 takes a free one"] = 0
    stay: Annotated[bool, "after the feed ends, keep Kafka and the live view up until Ctrl-C"] = False
    kafka: Annotated[bool, "go through Kafka; --no-kafka runs the same pipeline with no broker"] = True
