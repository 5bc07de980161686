"""UIClust: incremental k-means with a parallel model that takes over after a sustained drift."""

from driftnest.core.cluster.uiclust.engine import UiClust

ENGINE = UiClust
