"""What these commands show while they work."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from driftnest.worker.logs import printable


def say(*lines: str) -> None:
    """Print lines, with any control characters from users' files made harmless."""
    print("\n".join(map(printable, lines)), flush=True)


@contextlib.contextmanager
def progress_bar(total: int | None, unit: str, quiet: bool = False) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with how far the job has got. Only a long job on a terminal shows it."""
    if quiet or not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield lambda done: bar.update(done - bar.n)
