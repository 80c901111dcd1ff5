"""The calls that the tuner times, on arrays of its own, and the checks of their results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ukern import Plan
from ukern.calls import Request
from ukern.core import tuning
from ukern.core.arrays import INT32, UINT8, Array, address
from ukern.core.bfloat16 import is_bfloat16
from ukern.core.choices import Chooser, Decision
from ukern.core.kernels import Kernel
from ukern.core.tuning import Settings
from ukern.core.views import Shape, View, dense_strides

from .. import families
from ..bfloat16 import EPS, numbers
from ..draws import Draw
from ..memory import random_values
from ..trial import Case, Mismatch, Trial, compare, spoil

AUDIT_DRAWS = 24
PAGE = 4096
# By a float's size: how far another order of summation may move it, of the largest result.
ROUNDING = {2: 4e-3, 4: 2e-4, 8: 1e-11}


class Call(NamedTuple):
    request: Request
    packing: list[Decision]  # made when its weights were packed, so no plan can revise them
    trial: Trial | None = None

    def plan(self, settings: Settings, threads: int | None) -> Plan:
        return Plan(self.request._replace(threads=threads), Chooser(settings))


@dataclass(frozen=True)
class Subject:
    name: str
    build: Callable[[Settings], Call]  # always with the same values
    threads: tuple[int | None, ...]
    general: bool  # it stands for its whole class, so a gain must hold on other shapes too


def of_case(case: Case, general: bool = True) -> Subject:
    def build(settings: Settings) -> Call:
        with tuning.trying(settings):
            trial = case.build()
            request = trial.plan().request
        holders = trial.operator, *trial.args
        return Call(request, [d for h in holders for d in getattr(h, "decisions", ())], trial)

    return Subject(case.name, build, (1, None), general)


def of_plan(plan: Plan) -> Subject:
    request = plan.request

    def build(settings: Settings) -> Call:
        return Call(_stood_in(request, {}), [])

    return Subject(shapes(request), build, (request.threads,), general=False)


def _is_packed(array: Array) -> bool:
    """Packed weights are read-only bytes, which mean something only as they are."""
    return array.ndim == 1 and array.dtype == UINT8 and not array.flags.writeable


def shapes(request: Request) -> str:
    plain = ("packed" if _is_packed(a) else "x".join(map(str, a.shape)) for a in request.inputs)
    return ", ".join(shape or "1" for shape in plain)


def _stand_in(array: Array, shape: Shape, seed: int) -> Array:
    """Random values laid out as `array` is, or, in another shape, densely in the same order."""
    if _is_packed(array):
        return array
    strides, dtype = array.strides, array.dtype
    if shape != array.shape:
        order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
        dense = dense_strides(tuple(shape[axis] for axis in order), dtype.itemsize)
        strides = tuple(dense[order.index(axis)] for axis in range(len(shape)))
    low, high = View(0, 0, shape, strides, dtype).extent()
    memory = np.empty(high - low + PAGE, UINT8)
    start = (address(array) + low - address(memory)) % PAGE - low
    made = np.ndarray(shape, dtype, memory, start, strides)
    values = random_values(np.random.default_rng(seed), shape, dtype)
    made[...] = values >> 16 if dtype == INT32 else values  # a huge bias would drown the sums
    return made


def _stood_in(request: Request, lengths: dict[int, int]) -> Request:
    """The same call on new arrays, whose axes have other lengths where `lengths` says so."""
    inputs = tuple(
        _stand_in(array, tuple(map(lengths.get, array.shape, array.shape)), seed)
        for seed, array in enumerate(request.inputs)
    )
    moved, out = request._replace(inputs=inputs, out=None), request.out
    if out is None:
        return moved
    for given, made in zip(request.inputs, inputs, strict=True):
        if given.__array_interface__ == out.__array_interface__:
            return moved._replace(out=made)
    shape = moved.program(Chooser({})).interface.outputs[0].shape if lengths else out.shape
    return moved._replace(out=_stand_in(out, shape, len(inputs)))


def resizings(call: Call) -> Iterator[Callable[[Call], Call]]:
    """Ways to make a neighbouring shape of a call. They raise ValueError if the operator refuses."""

    def resized(lengths: dict[int, int], call: Call) -> Call:
        return Call(_stood_in(call.request, lengths), call.packing)

    plain = [array for array in call.request.inputs if not _is_packed(array)]
    longest = sorted({n for array in plain for n in array.shape if n > 1})[:-4:-1]
    for eighths in (-1, 1, -2, 2):
        for n in longest:
            other = n + eighths * max(1, n // 8)
            if other > 1:
                yield partial(resized, {n: other})


class Judge:
    """Holds candidates to the untuned result, itself checked against the reference if there is one."""

    def __init__(self, call: Call) -> None:
        out, inputs = call.request.out, call.request.inputs
        in_place = out is not None and any(np.may_share_memory(out, a) for a in inputs)
        self._start = np.copy(out) if out is not None and in_place else None
        plan = call.plan({}, 1)
        if call.trial:
            call.trial.check(plan)
        else:
            plan()
        self._expected = [np.copy(output) for output in plan.outputs]

    def check(self, plan: Plan) -> None:
        for output, expected in zip(plan.outputs, self._expected, strict=True):
            if self._start is not None:
                output[...] = self._start
            elif output.dtype.kind == "f" and not np.isnan(expected.flat[:1]).any():
                output.fill(np.nan)
            else:
                spoil(output, expected)
        plan()
        for output, expected in zip(plan.outputs, self._expected, strict=True):
            _compare(output, expected)


def _compare(output: Array, expected: Array) -> None:
    rounding = 2 * EPS if is_bfloat16(output.dtype) else ROUNDING.get(output.itemsize, 0)
    output, expected = numbers(output), numbers(expected)
    if output.dtype.kind not in "iuf":
        if output.tobytes() != expected.tobytes():
            raise Mismatch("the result differs from the untuned one")
    elif not np.array_equal(output, expected):
        tolerance = None
        if output.dtype.kind == "f":
            largest = np.max(np.abs(expected), initial=0, where=np.isfinite(expected))
            tolerance = float(largest) * rounding
            if np.max(np.abs(output - expected)) <= tolerance:
                return
        compare(output, expected, tolerance)


@cache
def audit(kernel: Kernel) -> str:
    """What is wrong with a variant on small ragged shapes, whose tails a timed one may lack."""
    try:
        for seed in range(AUDIT_DRAWS):
            d = Draw.seeded(seed)
            trial = families.family(kernel.family).draw(d, kernel)
            d.verify(trial, trial.plan(kernel.name))
    except Mismatch as mismatch:
        return str(mismatch)
    return ""
