"""How a stream's newest time moves, safe from wild timestamps. Lateness and watermarks share this rule."""

from driftnest.core.compiled import kernel
from driftnest.core.interface.batch import NO_TIME


@kernel
def resumes(time: int, newest: int, before_leap: int, after_leap: int) -> bool:
    """Whether `time` goes on from where the stream was before its last leap.

    A leap stands for good once the stream has gone on after it for as long again.
    """
    if before_leap == NO_TIME or after_leap == NO_TIME:
        return False
    return 0 <= time - before_leap < newest - time and newest - after_leap < after_leap - before_leap


@kernel
def follow(
    time: int, previous: int, newest: int, before_leap: int, after_leap: int, longest_step: float
) -> tuple[int, int, int]:
    """The newest time and the two ends of the last leap, after a point at `time`.

    It takes two points in a row to move the time on, or to take a leap back. Leaps in a row count as one.
    """
    confirmed = min(time, previous)
    if newest == NO_TIME:
        return confirmed, before_leap, after_leap
    if confirmed > newest:
        if confirmed - newest <= longest_step:
            return confirmed, before_leap, after_leap
        return confirmed, before_leap if newest == after_leap else newest, confirmed
    if confirmed >= before_leap and resumes(time, newest, before_leap, after_leap):
        return time, NO_TIME, NO_TIME
    return newest, before_leap, after_leap
