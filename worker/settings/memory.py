"""How much memory the models of a process may take."""

from dataclasses import dataclass
from typing import Annotated

from driftnest.core.errors import DriftnestError


@dataclass(frozen=True, kw_only=True)
class MemorySettings:
    """Memory"""

    model_memory: Annotated[int, "megabytes for models; those that do not fit wait on disk"] = 900

    def __post_init__(self) -> None:
        if self.model_memory < 1:
            raise DriftnestError(f"model-memory is {self.model_memory}. Give 1 or more megabytes.")
