"""The UIClust paper's four streams of chunks (its Tables II to IV).

The five centres are its Table VI. It gives no spread, nor where the clusters of a drifted chunk
lie: here they are the first few of the five.
"""

import numpy as np

from driftnest.core.synthetic.labelled import Labelled

CHUNK = 150
CENTRES = np.array([[0.527, 0.635], [0.117, 0.884], [0.885, 0.885], [0.117, 0.111], [0.877, 0.117]])
_DEVIATION = 0.03
_SLIGHT_SHIFT = 0.01

# The number of clusters in each chunk.
STREAMS = {
    "sdwcd": (5, 5, 1, 5, 5, 3, 3, 3, 3, 3),
    "sdccl": (5, 5, 5, 5, 1, 5, 5),
    "ncd100": (5,) * 100,
    "wcd1000": tuple(count for count in (5, 4, 5, 3, 5, 4, 5, 2, 3, 5) for _ in range(100)),
}


def chunks(name: str, seed: int = 0) -> list[Labelled]:
    """One of STREAMS. A chunk's clusters share its points equally, in random order."""
    random, made = np.random.default_rng(seed), []
    for number, count in enumerate(STREAMS[name], start=1):
        truth = random.permutation(np.arange(CHUNK) % count)
        shift = _SLIGHT_SHIFT if name == "sdccl" and number >= 5 else 0.0
        made.append(Labelled(random.normal(CENTRES[truth] + shift, _DEVIATION), truth))
    return made
