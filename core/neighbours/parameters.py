"""The tuned numbers of the comparison. Lengths are in slots."""

import math
from dataclasses import dataclass

PERIOD = 7  # slots in a period


@dataclass(frozen=True)
class ComparisonParameters:
    recent: int = 2 * PERIOD  # slots that are tested
    baseline: int = 4 * PERIOD  # slots before those, which they are tested against
    # A shift is clear beyond so many standard deviations of single slots.
    scatters: float = 1.75
    # A clear shift matters if it passes any of these:
    log_ratio: float = math.log(1.6)
    steps: float = 2.5  # of the group's typical steps from slot to slot
    many_scatters: float = 6.0
    # It must also pass this share of the others' own shift, which no key follows exactly.
    following: float = 0.2
    leap: float = 4.0  # a shift of the group by this many typical steps is no ordinary weather
    log_leeway: float = 1.25  # how many times larger residuals may be in logarithms, and these still be used
