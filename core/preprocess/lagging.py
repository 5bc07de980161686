"""Tells a producer whose clock runs behind the others from readings that are sent again."""

from driftnest.core.compiled import I64, Parameters, State, array, kernel

MOST_CLOCKS = 8
# A clock's source and its own newest time; its lag, and the source's newest time when that was measured;
# and whether it has kept pace.
SOURCE, TIME, LAG, MEASURED_AT, STEADY = range(5)


class LagParameters(Parameters):
    # Each is a multiple of the allowed lateness.
    memory: float = 32.0  # A clock that has had no point for this long is forgotten.
    disorder: float = 0.125  # how far a clock may step back before it is steady
    drift: float = 0.5  # how much a steady clock's lag may change between two measurements


class LaggingClocks(State):
    """Follows series of points that are too old to be on time.

    A series is another producer's if it is as far behind as ever when the stream has moved on by the allowed
    lateness. Readings that are sent again catch up with the stream, or come while it stands still.
    """

    clocks: I64 = array(MOST_CLOCKS, 5)  # the one that had the last point first; unused while the lag is 0
    parameters: LagParameters

    @kernel
    def lag_of(self, source: int, time: int, newest: int, allowed: float) -> int:
        """The lag of the steady clock that this point is on, or 0."""
        clocks, lag, found = self.clocks, newest - time, -1
        for row in range(MOST_CLOCKS):
            if self.is_on(row, source, time, newest, allowed):
                if found < 0:
                    found = row
                elif not clocks[row, STEADY]:  # Another series has caught up with it, so times repeat.
                    clocks[row] = 0
        self.move_to_front(MOST_CLOCKS - 1 if found < 0 else found)
        clock = clocks[0]
        if found < 0:
            clock[SOURCE], clock[TIME], clock[LAG], clock[MEASURED_AT], clock[STEADY] = (
                source,
                time,
                lag,
                newest,
                0,
            )
        elif abs(newest - clock[MEASURED_AT]) > allowed:
            clock[STEADY] |= abs(lag - clock[LAG]) <= self.parameters.drift * allowed
            clock[LAG], clock[MEASURED_AT] = lag, newest
        clock[TIME] = max(clock[TIME], time)
        return clock[LAG] * clock[STEADY]

    @kernel
    def is_on(self, row: int, source: int, time: int, newest: int, allowed: float) -> bool:
        clock, parameters = self.clocks[row], self.parameters
        if (
            clock[LAG] == 0
            or clock[SOURCE] != source
            or newest - clock[MEASURED_AT] > parameters.memory * allowed
        ):
            return False
        return -(1 if clock[STEADY] else parameters.disorder) * allowed <= time - clock[TIME] <= allowed

    @kernel
    def move_to_front(self, row: int) -> None:
        clocks = self.clocks
        for column in range(clocks.shape[1]):
            moved = clocks[row, column]
            for each in range(row, 0, -1):
                clocks[each, column] = clocks[each - 1, column]
            clocks[0, column] = moved
