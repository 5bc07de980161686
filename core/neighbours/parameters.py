"""The tuned numbers of the comparison. Lengths are in slots."""

import math
from dataclasses import dataclass

PERIOD = 7  # slots in a period


@dataclass(frozen=True)
class ComparisonParameters:
    recent: int = 2 * PERIOD  # slots that are tested
    baseline: int = 4 * PERIOD  # slots before those, which they are tested against
    scatters: float = 1.75  # a shift must be this many standard deviations of single slots
    # It must also be this many of the group's typical steps from slot to slot, or else this log ratio.
    steps: float = 2.0
    log_ratio: float = math.log(1.5)
    following: float = (
        0.2  # And it must be this share of the others' own shift, which no key follows exactly.
    )
    leap: float = 4.0  # a shift of the group by this many typical steps is no ordinary weather
    log_leeway: float = 1.25  # how many times larger residuals may be in logarithms, and these still be used
