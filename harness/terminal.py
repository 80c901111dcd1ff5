"""The terminal that all commands write to."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def console() -> Console:
    # Markup is off, so names and paths stay text. Tables are never squeezed: they would lose digits.
    return Console(markup=False, highlight=False, emoji=False, width=400, soft_wrap=True)


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    # It redraws between items only: a drawing thread would disturb the timings.
    return track(
        items, description, auto_refresh=False, console=Console(file=sys.stderr), transient=True
    )
