"""Rows of a table, picked by index."""

from typing import Any

import numpy as np

from ukern.calls import CallBuilder, call
from ukern.core.arrays import FLOAT32, Array
from ukern.core.kernels import Kernel
from ukern.core.program import Work
from ukern.core.views import View
from ukern.steps.gathers import along, gather

from ..draws import Draw
from ..memory import random_array
from ..trial import Case, Trial


def _compile(b: CallBuilder, axis: int, table: View, indices: View) -> None:
    assert b.given_out
    places = along(table, axis, indices)
    gather(b, "take", places, b.output(places.table.shape, b.given_out.dtype))


def take(table: Array, indices: Array, axis: int, *, out: Array, threads: Any = None) -> Any:
    return call(_compile, (axis,), (table, indices), out, threads)


def trial(table: Array, indices: Array, axis: int, out: Array) -> Trial:
    def reference() -> tuple[Array, None]:
        return np.take(table, indices, axis).astype(out.dtype), None

    work = Work(out.nbytes + out.size * table.itemsize)
    return Trial(take, (table, indices, axis), {"out": out}, reference, out.size, work)


def draw(d: Draw, kernel: Kernel) -> Trial:
    dtype = "f2" if kernel.type == "f16" else d.choice(("u1", "u1", "f4", "i8"))
    shape = d.integer(1, 3), d.integer(1, 9), d.choice((d.around(kernel.columns), d.integer(1, 66)))
    axis, count = d.choice((1, 1, 1, 0, 2)), d.choice((d.integer(1, 9), d.integer(1, 300)))
    indices = d.rng.integers(-shape[axis], shape[axis], (d.integer(1, 2), count))
    result = shape[:axis] + indices.shape + shape[axis + 1 :]
    out = d.array(result, FLOAT32 if kernel.type == "f16" else dtype, d.choice((4, 1, 1, 0)))
    placed = d.place(indices.astype(d.choice(("i8", "i4"))), d.integer(0, 2))
    return trial(d.array(shape, dtype, d.choice((3, 1, 1, 0))), placed, axis, out)


def cases(kernel: Kernel) -> list[Case]:
    def build() -> Trial:
        table = random_array((1000, 384), FLOAT32).astype("f2" if kernel.type == "f16" else "f4")
        return trial(table, np.arange(64) * 37 % 1000, 0, random_array((64, 384), FLOAT32))

    return [Case("64 of 1000x384", build)]
