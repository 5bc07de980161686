"""The kinds of signal that each feature gives, and the lengths of the windows they are averaged over."""

RAW = 0  # the value
LEVEL = 1  # the same, with lone spikes cut off
STEP = 2  # the square root of the level's distance from the one before
RELATION = 3  # what the other features fail to predict of it
CALENDAR = 4  # what the hour of the week fails to predict of it
CYCLE = 5  # the change in the strength of its cycle: -1 if that is gone, -2 if it is reversed
PLAIN_KINDS, ALL_KINDS = CALENDAR, CYCLE + 1  # the last two exist only once a cycle has been found

BLOCK = 4  # a window is this many windows of the scale below
SCALES = 6  # scale s has windows of BLOCK**s points
