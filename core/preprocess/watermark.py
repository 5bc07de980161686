"""How far event time has got in a stream of several keys, safe from a wild timestamp."""

from driftnest.core.compiled import State, kernel, link
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.preprocess.event_time import TimeParameters, typical_step
from driftnest.core.preprocess.leaps import follow


class Watermark(State):
    newest: int = NO_TIME
    previous: int = NO_TIME  # the last point's time
    before_leap: int = NO_TIME
    after_leap: int = NO_TIME
    step: float = 0.0  # the usual one, of those given to `learn_step`
    least_leap: float = 0.0  # no shorter step is a leap
    elapsed: float = 0.0  # the sum of the steps, in which a leap counts as the longest step
    elapsed_before_leap: float = 0.0
    parameters: TimeParameters = link()

    def restart(self) -> None:
        """Forget how far time had got, but not the usual step."""
        self.newest = self.previous = self.before_leap = NO_TIME

    @kernel
    def learn_step(self, step: float) -> None:
        self.step = typical_step(self.step, step, self.parameters)

    @kernel
    def longest_step(self) -> float:
        """A longer one is a leap."""
        return max(self.parameters.leap_steps * self.step, self.least_leap)

    @kernel
    def advance(self, time: int) -> float:
        """How far `newest` moves on."""
        newest, before, longest = self.newest, self.before_leap, self.longest_step()
        self.newest, self.before_leap, self.after_leap = follow(
            time, self.previous, newest, before, self.after_leap, longest
        )
        self.previous = time
        if newest == NO_TIME:
            return 0.0
        if self.newest < newest:
            self.elapsed = self.elapsed_before_leap
            return 0.0
        if self.before_leap != before:
            self.elapsed_before_leap = self.elapsed
        step = float(self.newest - newest)
        self.elapsed += min(step, longest)
        return step
