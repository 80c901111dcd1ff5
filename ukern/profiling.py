"""Where a plan's time goes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from statistics import median
from time import perf_counter
from timeit import repeat
from typing import Any

from . import limits
from ._native import ffi, lib
from .calls import raise_for
from .core.program import Program, Step
from .core.text import printable
from .core.views import ceil_div
from .steps.phases import CONVOLUTION, KERNEL

PROFILE_SECONDS = 0.05
FEWEST_RUNS, MOST_RUNS = 3, 200
TICK = 1e-9  # the seconds in a unit of the clock


@dataclass(frozen=True)
class Layer:
    name: str
    kernels: tuple[str, ...]
    seconds: float
    limit: float  # the seconds that this machine needs at best, on the layer's threads
    phases: dict[str, float]  # seconds, where the layer chains several kernels

    @property
    def share(self) -> float:
        """Of the limit."""
        return self.limit / self.seconds

    def times(self, longer: float, more_work: float) -> "Layer":
        phases = {name: seconds * longer for name, seconds in self.phases.items()}
        return Layer(self.name, self.kernels, self.seconds * longer, self.limit * more_work, phases)


@dataclass(frozen=True, eq=False)
class Profile(Mapping[str, float]):
    """Seconds by phase for an operator, by layer for a network. `layers` has the detail."""

    layers: tuple[Layer, ...]
    seconds: dict[str, float]

    def __getitem__(self, name: str) -> float:
        return self.seconds[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.seconds)

    def __len__(self) -> int:
        return len(self.seconds)

    def __str__(self) -> str:
        lines = []
        for layer in self.layers:
            name, kernels = printable(layer.name), " ".join(layer.kernels)
            lines.append(f"{layer.seconds * 1e6:10.1f} µs {layer.share:5.0%}  {name}  {kernels}")
            for phase, seconds in layer.phases.items():
                lines.append(f"{seconds * 1e6:10.1f} µs          {printable(phase)}")
        return "\n".join(lines)


def _layers(step: Step, seconds: float, laps: Sequence[float]) -> list[Layer]:
    """One for the step, or one for each of the layers that it fuses."""
    threads = min(step.threads, step.tasks)
    times = [max(seconds * lap / (sum(laps) or 1), TICK) for lap in laps]

    def layer(part: Step, seconds: float, phases: dict[str, float]) -> Layer:
        kernels = tuple(dict.fromkeys(k.name for k in part.kernels))
        return Layer(part.label, kernels, seconds, limits.seconds(part.work, threads), phases)

    if step.parts and step.phases:
        return [layer(part, time, {}) for part, time in zip(step.parts, times, strict=True)]
    return [layer(step, seconds, _totals(zip(step.phases, times, strict=True)))]


def _totals(times: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for name, seconds in times:
        totals[name] = totals.get(name, 0.0) + seconds
    return totals


def _measure(
    whole: Program, program: Any, steps: Sequence[Step], arrays: Any, batch: int
) -> list[Layer]:
    runs: list[Any] = []
    end = perf_counter() + PROFILE_SECONDS
    while len(runs) < FEWEST_RUNS or (len(runs) < MOST_RUNS and perf_counter() < end):
        runs.append(ffi.new("uk_step_time[]", len(steps)))
        raise_for(lib.uk_run(program, arrays, ffi.NULL, runs[-1]), whole)

    layers: list[Layer] = []
    for i, step in enumerate(steps):
        seconds = max(median(run[i].elapsed for run in runs) * TICK, TICK)
        if step.driver == "chunks":  # the first chunk tells how the batch's time is shared out
            job = ffi.cast("uk_chunks_job *", program.steps[i].job)
            inner = _measure(whole, job.program, step.parts, arrays, batch)
            factor = seconds / sum(layer.seconds for layer in inner)
            chunks = batch / ceil_div(batch, step.tasks)  # the last may be short
            layers += (layer.times(factor, chunks / step.threads) for layer in inner)
        else:
            laps = [median(run[i].phases[p] for run in runs) for p in range(len(step.phases))]
            layers += _layers(step, seconds, laps)
    return layers


def _joined(parts: list[Layer]) -> Layer:
    kernels = tuple(dict.fromkeys(name for part in parts for name in part.kernels))
    seconds, limit = sum(part.seconds for part in parts), sum(part.limit for part in parts)
    return Layer(parts[0].name, kernels, seconds, limit, {})


def profile(program: Program, plan: Any, packing: bool = False) -> Profile:
    """`plan` is the uk_plan that runs the program."""
    batch = prod(program.interface.outputs[0].shape[:1])
    layers = _measure(program, plan.program, program.steps, plan.arrays, batch)
    if program.flush_subnormals:  # a network, whose layers may take several steps each
        layers = [_joined(list(parts)) for _, parts in groupby(layers, lambda layer: layer.name)]
    phases = [layer.phases or {layer.name: layer.seconds} for layer in layers]
    totals = _totals(item for each in phases for item in each.items())
    if repacker := program.interface.repacker:  # a convolution reports its idle phases too
        totals = dict.fromkeys(CONVOLUTION, 0.0) | totals
        if packing:
            totals[KERNEL] += min(repeat(repacker(), number=1, repeat=FEWEST_RUNS))
    return Profile(tuple(layers), totals)
