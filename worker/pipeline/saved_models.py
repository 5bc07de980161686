"""The file of `save-model` and `start-from`: a zip of model snapshots, and an index of whose each is."""

import functools
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import NamedTuple

import msgpack

from driftnest.core.errors import DriftnestError
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.schemas.settings import PipelineSettings

_INDEX = "index.msgpack"
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    NotImplementedError,
)


class Owner(NamedTuple):
    topic: str
    partition: int
    key: bytes  # empty for a partition's model


def save_models(path: Path, engine: str, models: Iterable[tuple[Owner, Model]]) -> None:
    """The file is replaced only once the new one is whole. The same models give the same bytes."""
    partial, owners = path.with_name(f"{path.name}.partial"), list[Owner]()
    try:
        with zipfile.ZipFile(partial, "w") as file:
            write = functools.partial(file.writestr, compress_type=zipfile.ZIP_DEFLATED, compresslevel=1)
            for owner, model in models:
                write(zipfile.ZipInfo(str(len(owners))), dump_model(model))
                owners.append(owner)
            write(zipfile.ZipInfo(_INDEX), msgpack.packb({"engine": engine, "owners": owners}))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class SavedModels:
    """A file that the library saved serves too, as one model."""

    def __init__(self, path: Path) -> None:
        self._path, self._zip = path, zipfile.ZipFile(path) if zipfile.is_zipfile(path) else None
        if self._zip:
            index = msgpack.unpackb(self._zip.read(_INDEX))
        else:
            self._only = path.read_bytes()
            index = {"engine": load_model(self._only).settings.engine, "owners": [("", 0, b"")]}
        self._engine, self._owners = index["engine"], [Owner(*each) for each in index["owners"]]
        self._by_key: dict[bytes, list[int]] = {}
        for number, owner in enumerate(self._owners):
            self._by_key.setdefault(owner.key, []).append(number)

    def check(self, settings: PipelineSettings) -> None:
        if self._engine != settings.engine:
            raise DriftnestError(
                f"{self._path} holds {self._engine} models, but engine is {settings.engine}. "
                f"Set it to {self._engine}."
            )
        if not settings.per_key and len(self._by_key) > 1:
            raise DriftnestError(
                f"{self._path} has a model for each of {len(self._by_key):,} keys, but these settings "
                "give keys no models of their own. Set key, or set model-per to key."
            )

    def others(self, keys: Set[bytes]) -> Iterator[tuple[Owner, Model]]:
        """The models of all keys but these."""
        for number, owner in enumerate(self._owners):
            if owner.key and owner.key not in keys:
                yield owner, self._load(number)

    def model_for(self, owner: Owner) -> Model | None:
        """A key's own, wherever it was. A model that belonged to no key serves any."""
        numbers = self._by_key.get(owner.key) or self._by_key.get(b"") or ([] if owner.key else [0])
        if not numbers:
            return None
        number = max(
            numbers,
            key=lambda each: (
                self._owners[each].partition == owner.partition,
                self._owners[each].topic == owner.topic,
            ),
        )
        model = self._load(number)
        model.restart_stream()
        return model

    def _load(self, number: int) -> Model:
        try:
            return load_model(self._zip.read(str(number)) if self._zip else self._only)
        except (DriftnestError, *_UNREADABLE) as error:
            raise _unusable(self._path, error) from None


def saved_models(settings: PipelineSettings) -> SavedModels:
    """The file of `start-from`, checked against the other settings. Pipelines share it."""
    assert settings.start_from
    path = settings.start_from
    try:
        status = path.stat()
        saved = _opened(path, status.st_ino, status.st_mtime_ns)
    except OSError as error:
        raise DriftnestError(
            f"start-from is {path}, which cannot be read ({error.strerror}). Check the path. "
            "A worker needs the file for as long as start-from is set."
        ) from None
    except (DriftnestError, *_UNREADABLE) as error:
        raise _unusable(path, error) from None
    saved.check(settings)
    return saved


@functools.lru_cache(maxsize=1)
def _opened(path: Path, *_version: int) -> SavedModels:
    return SavedModels(path)


def _unusable(path: Path, error: BaseException) -> DriftnestError:
    return DriftnestError(
        f"{path} holds no models that can be used: {str(error).rstrip('.')}. "
        "Give start-from a file of `run --save-model`."
    )
