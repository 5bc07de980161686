"""Whether a point tends to resemble the one before it.

If so, sampling theory understates how much periods differ. This shows within a period or two, long
before the differences themselves have been learned.
"""

from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.compiled.vectors import squared_distance

STRIDE = 5  # one point in this many is asked
MEMORY = 1024  # answers
LEAST_LEAN, BEYOND_CHANCE = 0.2, 3.5


class Dependence(State):
    points: int = 0
    answers: int = 0
    lean: float = 0.0  # how much more often a point is nearer the last one than an earlier one
    kept: F32 = array(2, "feature")

    @kernel
    def observe(self, row: F32) -> None:
        turn, phase = divmod(self.points, STRIDE)
        self.points += 1
        last, earlier = self.kept[turn % 2], self.kept[1 - turn % 2]
        if phase == 0:
            for feature in range(len(row)):
                last[feature] = row[feature]
        elif phase == 1 and turn > 0:
            near, far = squared_distance(row, last), squared_distance(row, earlier)
            self.answers = min(self.answers + 1, MEMORY)
            self.lean += (int(near < far) - int(near > far) - self.lean) / self.answers

    @kernel
    def is_clear(self) -> bool:
        return self.lean > LEAST_LEAN and self.lean**2 * self.answers > BEYOND_CHANCE**2
