"""The kinds of signal that each feature gives, and the lengths of the windows they are averaged over."""

from driftnest.core.compiled import kernel

LEVEL = 0  # the value, with lone spikes cut off
STEP = 1  # the square root of the level's distance from the one before
RELATION = 2  # what the other features fail to predict of it
CALENDAR = 3  # what the hour of the week fails to predict of it
CYCLE = 4  # the change in the strength of its cycle: -1 if that is gone, -2 if it is reversed
PLAIN_KINDS, ALL_KINDS = CALENDAR, CYCLE + 1  # the last two exist only once a cycle has been found
RAW = -1  # Arrays with a "row" axis have a row for each kind, and then one for the values as they came.

BLOCK = 4  # a window is this many windows of the scale below
SCALES = 6  # of 1, 4, 16, 64, 256 and 1,024 points


@kernel
def window_length(scale: int) -> int:
    return 1 << 2 * scale
