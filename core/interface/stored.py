"""The fields of a stored state, each of which some part of today's state must claim."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from driftnest.core.compiled import State
from driftnest.core.errors import SnapshotError


class StoredFields:
    """Arrays by dotted path. A scalar is an array with no axes."""

    def __init__(self, version: int, fields: Mapping[str, NDArray[Any]]) -> None:
        self.version = version  # of the snapshot's format
        self._fields, self._unclaimed = fields, set(fields)

    def take(self, path: str) -> NDArray[Any]:
        """Claim one field, to convert it."""
        self._unclaimed.discard(path)
        return self._fields[path]

    def drop(self, *prefixes: str) -> None:
        """Claim the fields whose paths begin so, as no longer needed."""
        self._unclaimed = {path for path in self._unclaimed if not path.startswith(prefixes)}

    def fill(self, state: State, prefix: str | None = None, **renamed: str) -> None:
        """Copy in each field of `state` that is stored under `prefix`, which is by default its own path.

        `renamed` gives the whole stored path of fields that had another name. A field that is not
        stored keeps its default, as do the cells of an axis that has grown.
        """
        own = state.path
        for path, location in state.layout.locations().items():
            if not path.startswith(own):
                continue
            name = path.removeprefix(own)
            source = renamed.get(name, path if prefix is None else prefix + name)
            if source in self._fields:
                value = self.take(source)
                location.view(state.buffer)[(*map(slice, value.shape), ...)] = value

    def check_all_claimed(self) -> None:
        if self._unclaimed:
            raise SnapshotError(
                f"The snapshot holds a field, {min(self._unclaimed)!r}, that this release has no place for, "
                "so opening it would lose state. Open it with the release that wrote it, or a later one."
            )
