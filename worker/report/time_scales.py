"""What the drift detector goes by, in a sentence for the terminal and the page."""

from driftnest.core.model.model import Model

_CYCLES = {"day": "daily", "week": "weekly"}


def time_scales(model: Model) -> str:
    readiness, period = model.chain.drift.readiness(), model.settings.period
    if not readiness.ready:
        return "There are too few points to judge drift yet."
    length = str(period) if period.span else f"{readiness.period:,} points"
    parts = [f"a period of {length}{'' if period.given else ' (chosen)'}"]
    if readiness.windows:
        parts.append(f"windows of up to {readiness.windows[-1]:,} point{'s' * (readiness.windows[-1] > 1)}")
    if readiness.cycles:
        parts.append(f"a {' and a '.join(_CYCLES[cycle] for cycle in readiness.cycles)} cycle")
    return f"Drift is judged with {', '.join(parts)}."
