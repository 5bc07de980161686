"""Users' text as the page shows it."""

from driftnest.worker.logs import printable

NAME_LETTERS, SENTENCE_LETTERS = 80, 500


def clipped(text: str, letters: int = NAME_LETTERS) -> str:
    """At a bounded length, with no control character to reorder the words round it."""
    shown = printable(text[: letters + 1])
    return shown if len(shown) <= letters else f"{shown[: letters - 1]}\N{HORIZONTAL ELLIPSIS}"
