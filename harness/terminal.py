"""The terminal that all commands write to."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import StringIO

from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ukern.core.text import printable


def console(buffer: StringIO | None = None) -> Console:
    # Markup is off, so names and paths stay text. Tables are never squeezed: they would lose digits.
    return Console(
        file=buffer, color_system=None if buffer else "auto", markup=False, highlight=False,
        emoji=False, width=400, soft_wrap=True,
    )  # fmt: skip


def plain(parts: Iterable[RenderableType]) -> str:
    """Tables and lines as text, without colours."""
    buffer = StringIO()
    console(buffer).print(Group(*parts))
    return "".join(f"{line.rstrip()}\n" for line in buffer.getvalue().splitlines())


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, str], None]]:
    """Gives a function that shows the fraction done, and a note."""
    columns = (
        TextColumn(description), BarColumn(), TaskProgressColumn(), TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )  # fmt: skip
    errors = Console(file=sys.stderr)
    # It redraws only when told to: a drawing thread would disturb the timings.
    with Progress(*columns, console=errors, auto_refresh=False, transient=True) as bar:
        task, tenths = bar.add_task(description, total=1, note=""), 0

        def show(fraction: float, note: str) -> None:
            nonlocal tenths
            bar.update(task, completed=fraction, note=printable(note), refresh=True)
            if not errors.is_terminal and int(10 * fraction) > tenths:  # a log gets a few lines
                tenths = int(10 * fraction)
                errors.print(f"{description} {fraction:.0%}", highlight=False)

        yield show
