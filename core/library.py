"""The engines as a Python library, one class for each."""

from driftnest.core.model.clusterer import StreamClusterer


class MDSC(StreamClusterer):
    """Finds clusters of any shape and density, and how many there are.

    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> points = random.normal(size=(3000, 2)) + random.choice([0, 12], size=(3000, 1))
    >>> model = MDSC().partial_fit(points)
    >>> model.n_clusters
    2
    >>> model.predict_one([0, 0]) != model.predict_one([12, 12])
    True
    """

    engine = "mdsc"


class PaperMDSC(StreamClusterer):
    """MDSC as its paper prints it: a baseline to compare with."""

    engine = "mdsc-paper"


class UIClust(StreamClusterer):
    """Keeps k round clusters, and replaces them only after a sustained drift."""

    engine = "uiclust"


CLASSES = {kind.engine: kind for kind in StreamClusterer.__subclasses__()}  # by the `engine` setting
