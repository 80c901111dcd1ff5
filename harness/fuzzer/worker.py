"""Runs cases in another process, which asks this one for every choice that it draws.

So hypothesis stays alive through a crash in C, and can shrink the case as it would any other.
"""

import multiprocessing
import os
import resource
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from .. import families
from ..draws import Draw
from ..trial import Mismatch
from .targets import Target

HANG_SECONDS = 120.0


class Outcome(NamedTuple):
    fault: str  # empty if the case passed
    notes: list[str]
    choices: list[int]


class Unavailable(Exception):
    """A target needs a package that is not installed."""


class _Abandoned(BaseException):
    """Hypothesis has lost interest in the case."""


def _run_case(connection: Connection, target: Target) -> tuple[str, str]:
    def integer(low: int, high: int) -> int:
        connection.send(("draw", (low, high)))
        value: int | None = connection.recv()
        if value is None:
            raise _Abandoned
        return value

    try:
        target.check(Draw(integer), lambda text: connection.send(("note", text)))
    except _Abandoned:
        pass
    except Mismatch as mismatch:
        return "end", str(mismatch)
    except ImportError as error:
        return "unavailable", str(error)
    except Exception:
        return "end", traceback.format_exc(-3).strip()
    return "end", ""


def _serve(connection: Connection, cap: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if cap:
        os.environ["UKERN_MAX_ISA"] = cap
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_run_case(connection, connection.recv()))


class Worker:
    """One process under one ISA cap, replaced whenever it dies."""

    def __init__(self, cap: str, hang_seconds: float = HANG_SECONDS) -> None:
        self._cap, self._hang_seconds = cap, hang_seconds
        self._process: BaseProcess | None = None

    def _start(self) -> None:
        # The server has done the imports but never looked at the CPU, so a cap still takes effect.
        context = multiprocessing.get_context("forkserver")
        modules = [families.family(name).__name__ for name in families.defining("draw_call")]
        context.set_forkserver_preload([__name__, *modules])
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._cap), daemon=True)
        self._process.start()
        theirs.close()

    def stop(self) -> int:
        """Returns the process's exit code."""
        process, self._process = self._process, None
        if process is None:
            return 0
        process.kill()
        process.join()
        self._connection.close()
        return process.exitcode or 0

    def _receive(self) -> tuple[str, Any]:
        if not self._connection.poll(self._hang_seconds):
            self.stop()
            return "end", f"no answer in {self._hang_seconds:g} seconds"
        try:
            message: tuple[str, Any] = self._connection.recv()
        except (EOFError, ConnectionError):
            code = self.stop()
            return "end", f"crashed with {signal.Signals(-code).name if code < 0 else code}"
        return message

    def run(self, target: Target, integer: Callable[[int, int], int]) -> Outcome:
        if self._process is None:
            self._start()
        notes: list[str] = []
        choices: list[int] = []
        self._connection.send(target)
        while True:
            kind, content = self._receive()
            if kind == "end":
                return Outcome(content, notes, choices)
            if kind == "unavailable":
                raise Unavailable(content)
            if kind == "note":
                notes.append(content)
                continue
            try:
                choices.append(integer(*content))
            except BaseException:
                self._connection.send(None)
                self._receive()
                raise
            self._connection.send(choices[-1])
