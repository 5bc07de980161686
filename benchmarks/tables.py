"""Prints results as Markdown, ready for the docs."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Rows are printed as they come. A float gets two decimals: format it yourself for anything else."""
    if title:
        print(f"### {title}\n")
    _print_row(headings)
    print("|" + "---|" * len(headings))
    for row in rows:
        _print_row(row)
    print()


def _print_row(cells: Sequence[object]) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
