"""Gives a pipeline's clusters the names that an operator chose."""

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import as_moment
from driftnest.core.interface.events import CatalogUpdate
from driftnest.schemas.commands import Name
from driftnest.schemas.events import Message, encode_event
from driftnest.worker.pipeline.pipeline import Pipeline


def is_for(pipeline: Pipeline, command: Name) -> bool:
    """Whether the model would be in this pipeline."""
    return f"{command.model}/".startswith(f"{pipeline.topic}/{pipeline.partition}/")


def name_cluster(pipeline: Pipeline, command: Name) -> Message:
    """Returns the cluster's new catalog entry. If it is refused, nothing has changed."""
    entry = next((each for each in pipeline.entries() if each.name == command.model), None)
    if entry is None:
        raise DriftnestError(f"There is no model called {command.model!r}. Write it as outputs do.")
    if command.generation not in (None, entry.generation):
        raise DriftnestError(
            f"{entry.name} is now of generation {entry.generation}, whose ids mean other clusters. "
            "Look the cluster up again."
        )
    model = pipeline.model(entry.key)
    clusters = {each.id: each for each in (model.catalog().clusters() if model.names else ())}
    if command.cluster not in clusters:
        known = ", ".join(map(str, clusters)) or "none yet"
        raise DriftnestError(f"{entry.name} has no cluster {command.cluster}. It has {known}.")
    names = {**entry.cluster_names, command.cluster: command.name}
    entry.cluster_names = {cluster: name for cluster, name in names.items() if name}
    at = as_moment(model.chain.next_offset - 1, model.chain.event_time.last_time)
    update = CatalogUpdate(at, clusters[command.cluster])
    return encode_event(update, entry.name, entry.generation, None, 0, entry.cluster_names)
