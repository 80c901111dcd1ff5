"""Where a plan's time goes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Any

from . import limits
from ._native import ffi, lib
from .calls import raise_for
from .core.text import printable

if TYPE_CHECKING:
    from .plans import Plan

PROFILE_SECONDS = 0.05
FEWEST_RUNS, MOST_RUNS = 3, 200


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
            lines += (
                f"{s * 1e6:10.1f} µs          {printable(p)}" for p, s in layer.phases.items()
            )
        return "\n".join(lines)


def profile(plan: "Plan") -> Profile:
    steps = plan.program.steps
    runs: list[Any] = []
    end = perf_counter() + PROFILE_SECONDS
    while len(runs) < FEWEST_RUNS or (len(runs) < MOST_RUNS and perf_counter() < end):
        runs.append(ffi.new("uk_step_time[]", len(steps)))
        raise_for(lib.uk_run(plan.c.program, plan.c.arrays, ffi.NULL, runs[-1]))

    layers = []
    for i, step in enumerate(steps):
        seconds = max(median(run[i].elapsed for run in runs), 1) * 1e-9
        laps = [median(run[i].phases[p] for run in runs) for p in range(len(step.phases))]
        phases = dict.fromkeys(step.phases, 0.0)
        for name, lap in zip(step.phases, laps, strict=True):
            phases[name] += seconds * lap / (sum(laps) or 1)
        kernels = tuple(dict.fromkeys(k.name for k in step.kernels))
        limit = limits.seconds(step.work) / min(step.threads, step.tasks)
        layers.append(Layer(step.label, kernels, seconds, limit, phases))

    totals: dict[str, float] = {}
    for layer in layers:
        by_phase = layer.phases and not plan.program.c.flush_subnormals
        for name, seconds in layer.phases.items() if by_phase else [(layer.name, layer.seconds)]:
            totals[name] = totals.get(name, 0.0) + seconds
    return Profile(tuple(layers), totals)
