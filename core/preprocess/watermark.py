"""How far event time has got in a stream of several keys, safe from a wild timestamp."""

from driftnest.core.compiled import State, kernel, link
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.preprocess.event_time import TimeParameters, typical_step


class Watermark(State):
    newest: int = NO_TIME
    previous: int = NO_TIME  # the last point's time
    before_leap: int = NO_TIME
    step: float = 0.0  # the usual one, of those given to `learn_step`
    least_leap: float = 0.0  # no shorter step is a leap
    elapsed: float = 0.0  # the sum of the steps, in which a leap counts as the longest step
    elapsed_before_leap: float = 0.0
    leaping: bool = False  # whether the last step was a leap
    parameters: TimeParameters = link()

    @kernel
    def learn_step(self, step: float) -> None:
        self.step = typical_step(self.step, step, self.parameters)

    @kernel
    def longest_step(self) -> float:
        """A longer one is a leap."""
        return max(self.parameters.leap_steps * self.step, self.least_leap)

    @kernel
    def advance(self, time: int) -> float:
        """How far `newest` moves on. Two points must confirm a time.

        Leaps in a row are taken back if the stream resumes before them.
        """
        confirmed, self.previous = min(time, self.previous), time
        before, step = self.before_leap, 0.0
        if self.newest == NO_TIME:
            self.newest = confirmed
        elif confirmed > self.newest:
            step, longest = float(confirmed - self.newest), self.longest_step()
            if step > longest and not self.leaping:
                self.before_leap, self.elapsed_before_leap = self.newest, self.elapsed
            self.newest, self.leaping = confirmed, step > longest
            self.elapsed += min(step, longest)
        elif before != NO_TIME and confirmed >= before and 0 <= time - before < self.newest - time:
            self.newest, self.before_leap, self.leaping = time, NO_TIME, False
            self.elapsed = self.elapsed_before_leap
        return step
