"""UIClust: incremental k-means with a parallel model that takes over after a sustained drift."""

from driftnest.core.uiclust.engine import UiClust

__all__ = ["UiClust"]
