"""Random numbers with no state, so that a replay draws the same ones."""

import numpy as np

from driftnest.core.compiled import kernel


@kernel
def uniform(index: int) -> float:
    """SplitMix64's number at `index` from seed 0, in [0, 1), without its last xorshift."""
    bits = np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53
