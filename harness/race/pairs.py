"""A fresh process of each build, and how the two take turns at one call."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import log
from pathlib import Path
from statistics import median
from typing import Any

from .builds import move_code

TITLES = ("the base", "the working tree")
SAMPLE_SECONDS = 0.0002
# Calls this long refill the caches in a small part of their time, and average noise out.
LONG_SECONDS = 0.01
ENVIRONMENT = {"UKERN_PROFILE": os.devnull, "OPENBLAS_NUM_THREADS": "1"}


class Failure(RuntimeError):
    """A side raised an error."""

    def __init__(self, title: str, reason: str) -> None:
        super().__init__(f"{title}: {reason}")
        self.title = title


class Side:
    """The near end of side.py."""

    def __init__(self, title: str, root: Path, shared: Path) -> None:
        self.title, self.doing = title, "starting"
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("side.py"), root, shared],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=os.environ | ENVIRONMENT,
            process_group=0,  # Ctrl-C is for the parent, which then reports
        )  # fmt: skip
        assert self.process.stdin and self.process.stdout
        self.requests = self.process.stdin
        self.replies = open(self.process.stdout.fileno(), closefd=False)  # noqa: SIM115

    def send(self, *request: Any) -> None:
        if request[0] in ("build", "plan"):
            self.doing = f"at {request[1]}"
        with suppress(BrokenPipeError):  # `receive` says why
            self.requests.write(json.dumps(request).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        if not (line := self.replies.readline()):
            status = self.process.wait()
            raise ChildProcessError(f"{self.title} ended with status {status}, {self.doing}")
        return dict(json.loads(line))

    def value(self, reply: dict[str, Any]) -> Any:
        if "error" in reply:
            raise Failure(self.title, reply["error"])
        return reply["value"]

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.value(self.receive())

    def pin(self, cores: Sequence[int]) -> None:
        if cores:
            os.sched_setaffinity(self.process.pid, cores)

    def close(self) -> None:
        with self.process:
            self.process.kill()


class Pair:
    """Every list of two that it gives has the base first."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.sides = sides
        self.cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

    def together(self, *request: Any) -> list[Any]:
        """For what is not timed."""
        for side in self.sides:
            side.pin(self.cores)
            side.send(*request)
        replies = [side.receive() for side in self.sides]
        return [side.value(reply) for side, reply in zip(self.sides, replies, strict=True)]

    def in_turn(self, first: int, *request: Any) -> list[Any]:
        replies = {i: self.sides[i].ask(*request) for i in (first, 1 - first)}
        return [replies[0], replies[1]]

    def build(self, name: str) -> None:
        if any(self.together("build", name)):
            self.sides[1].ask("share", name)
            self.together("build", name)

    def plan(self, name: str) -> dict[str, float]:
        """The logarithms of the working tree's times over the base's. Both move to one core."""
        core = random.sample(self.cores, min(1, len(self.cores)))
        for side in self.sides:
            side.pin(core)
        old, new = self.in_turn(random.randrange(2), "plan", name)
        return {measure: log(new[measure] / old[measure]) for measure in old}

    def pace(self) -> float:
        """Roughly the seconds of one run of the plan, which has run before."""
        seconds: float = min(self.in_turn(0, "time", 0, 1))
        if seconds < SAMPLE_SECONDS / 4:
            iterations = round(SAMPLE_SECONDS / 4 / max(seconds, 1e-7))
            seconds = min(self.in_turn(0, "time", 1, iterations))
        return seconds

    def race(self, pace: float, has_run: bool) -> float:
        """The same logarithm for running the plan. Both sides do the same number of iterations."""
        iterations, first = max(1, round(SAMPLE_SECONDS / pace)), random.randrange(2)
        if pace > LONG_SECONDS:
            rounds, warm = 1 if pace > 10 * LONG_SECONDS else 2, 0
            if not has_run:  # the first run maps the workspace's pages
                self.in_turn(first, "time", 0, 1)
        else:
            rounds, warm = 4 if pace < LONG_SECONDS / 10 else 2, 1 + iterations // 4
        times = [self.in_turn((first + i) % 2, "time", warm, iterations) for i in range(rounds)]
        return median(log(new / old) for old, new in times)


@contextmanager
def pair(roots: Sequence[Path], shared: Path) -> Iterator[Pair]:
    """`roots` are snapshots. Addresses, physical pages and hash seeds are all drawn anew."""
    with ExitStack() as stack:
        sides = {}
        for i in random.sample((0, 1), 2):
            move_code(roots[i])
            sides[i] = Side(TITLES[i], roots[i], shared)
            stack.callback(sides[i].close)
        yield Pair([sides[0], sides[1]])
