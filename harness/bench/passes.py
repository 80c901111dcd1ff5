"""Runs races several times over, each time in another process, and pools their samples.

A process keeps its addresses for life, and unlucky ones can slow a small kernel by half, steadily.
Only new processes bring that, and what a neighbour does for a while, into the spread.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe

from ukern import limits

from ..terminal import progress_bar
from . import timing
from .measuring import Pass, Race, Row

PASSES = 3

Races = Callable[[], Sequence[Race]]  # can be pickled, and gives the same list in any process


def serve(descriptor: int) -> None:
    """Runs a race only when asked, so that the parent is idle while it is timed."""
    with suppress(EOFError, ConnectionError), Connection(descriptor) as parent:
        races, visit = parent.recv()
        try:
            for race in races():
                parent.recv()
                parent.send([replace(row, kernel=None) for row in race(visit)])  # C cannot travel
        except (ValueError, OSError, MemoryError) as error:
            parent.send(error)


def _start(descriptor: int) -> subprocess.Popen[bytes]:
    """A fork would keep the addresses, and multiprocessing would run the main script again."""
    code = f"from {__name__} import serve; serve({descriptor})"
    return subprocess.Popen(
        [sys.executable, "-PS" if sys.flags.no_site else "-P", "-c", code],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        pass_fds=[descriptor],
        process_group=0,  # Ctrl-C is for the parent, which ends the child
    )


def _in_new_process(races: Races, count: int, visit: Pass) -> Generator[list[Row], None, None]:
    child, parent = Pipe()
    with parent:
        process = _start(parent.fileno())
    try:
        child.send((races, visit))
        for _ in range(count):
            with suppress(ConnectionError):  # its last words are still to be read
                child.send(None)
            if isinstance(answer := child.recv(), Exception):
                raise answer
            yield answer
    except (EOFError, ConnectionError):
        raise ChildProcessError(f"a pass's process died, with code {process.wait()}") from None
    finally:
        process.kill()
        process.wait()
        child.close()


def measure(races: Races, passes: int = PASSES) -> list[Row]:
    """The first pass runs here. It decides which rows there are, and which are wrong."""
    rows: dict[str, Row] = {}
    own, repetitions = races(), timing.REPETITIONS // min(passes, PASSES)
    with progress_bar("timing") as show:
        show(0, "")
        for done, race in enumerate(own, 1):
            rows |= {row.name: row for row in race(Pass(True, repetitions))}
            show(done / len(own) / passes, "")
        for number in range(1, passes):
            with closing(_in_new_process(races, len(own), Pass(False, repetitions))) as answers:
                for done, answer in enumerate(answers, 1):
                    rows |= {r.name: _pooled(rows[r.name], r) for r in answer if r.name in rows}
                    show((number + done / len(own)) / passes, "")
    # A probe may have met a noisy moment, so the limits are those of the best rates of the whole run.
    return [replace(r, limit=limits.seconds(r.done or r.work, r.threads)) for r in rows.values()]


def _pooled(known: Row, later: Row) -> Row:
    if not (known.timing and later.timing):
        return known
    frequency = max(known.frequency, later.frequency)
    return replace(known, timing=known.timing.then(later.timing), frequency=frequency)
