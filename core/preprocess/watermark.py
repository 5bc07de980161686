"""How far event time has got in a stream of several keys, safe from a wild timestamp."""

from driftnest.core.compiled import State, kernel, link
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.preprocess.event_time import TimeParameters, typical_step


class Watermark(State):
    newest: int = NO_TIME
    previous: int = NO_TIME  # the last point's time
    before_leap: int = NO_TIME
    step: float = 0.0  # the usual one, of those given to `learn_step`
    parameters: TimeParameters = link()

    @kernel
    def learn_step(self, step: float) -> None:
        self.step = typical_step(self.step, step, self.parameters)

    @kernel
    def longest_step(self) -> float:
        """A longer one is a leap."""
        return self.parameters.leap_steps * self.step

    @kernel
    def advance(self, time: int) -> float:
        """How far `newest` moves on. Two points must confirm a time.

        A leap is taken back if the stream resumes before it.
        """
        confirmed, self.previous = min(time, self.previous), time
        before, step = self.before_leap, 0.0
        if self.newest == NO_TIME:
            self.newest = confirmed
        elif confirmed > self.newest:
            step = float(confirmed - self.newest)
            if step > self.longest_step():
                self.before_leap = self.newest
            self.newest = confirmed
        elif before != NO_TIME and confirmed >= before and 0 <= time - before < self.newest - time:
            self.newest, self.before_leap = time, NO_TIME
        return step
