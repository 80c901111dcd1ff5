"""The planner's choices for each class of transposes, as a table for ukern_transpose.c."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

from ...core.builder import Builder
from ...core.choices import Chooser
from ...core.program import Fields, Job
from ...core.target import Target
from ...core.views import FIRST_ARRAY, View, round_up
from ...steps.relayout import relayout
from ...steps.transposes import aliasing_stride, stride_class
from .tables import Tables

# The least length of each class. Short ones stand alone, since a shuffle is made for one length.
SIDES = (*range(1, 10), *(n << shift for shift in range(10) for n in (12, 16)), 1 << 15, 1 << 20)
# Of the strides, in the order of the enum in ukern_choice.h.
STRIDES = ("aligned", "ragged", "crowded", "skewed", "gapped", "badly read")


def _kind(target: Target, size: int, stride: int) -> str:
    return stride_class(target, stride, size) or ("ragged" if stride % 64 else "aligned")


def _job(chooser: Chooser, size: int, width: int, height: int, strides: tuple[int, int]) -> Job:
    b, dtype = (
        Builder(1, Chooser(chooser.settings, target=chooser.target)),
        np.dtype((np.void, size)),
    )
    source = View(FIRST_ARRAY + 1, 0, (width, height), (size, strides[1]), dtype)
    relayout(b, source, View(FIRST_ARRAY, 0, (width, height), (strides[0], size), dtype))
    return b.steps[0].job


def _entry(tables: Tables, job: Job, size: int, width: int) -> str:
    """A ukern_transpose_choice."""
    fields: Fields = job.fields
    rows, columns = fields["blocks"]["rows"], fields["blocks"]["columns"]
    turned = not (width > 1 and columns["stride"][1] == size)
    blocks = [side["block"] if side["block"] < side["extent"] else 0 for side in (rows, columns)]
    named = f".{job.driver} = {tables.kernel(fields['kernel'])}"
    if job.driver == "shuffle":
        named += f", .params = {tables.pointer('uk_shuffle_params', _dense(fields, turned))}"
        named += f", .elements = {fields['elements']}"
    return f"{{{named}, .turned = {int(turned)}, .rows = {blocks[0]}, .columns = {blocks[1]}}}"


def _dense(fields: Fields, turned: bool) -> Fields:
    """A shuffle's parameters, less the stride between its planes, which is the caller's."""
    return dict(fields["params"], **{"output_stride" if turned else "input_stride": 0})


def _members(target: Target, size: int) -> Iterator[tuple[int, int, str]]:
    """For each class of heights and of strides: a height, and the output's stride, dense if that can be."""
    for (least, end), kind in product(
        zip(SIDES, (*SIDES[1:], 2 * SIDES[-1]), strict=True), STRIDES
    ):
        wanted = kind if kind in STRIDES[:4] else "ragged"
        heights = range(least, min(end, least + aliasing_stride(target, size)))
        dense = (h for h in heights if kind != "gapped" and _kind(target, size, h * size) == wanted)
        if height := next(dense, 0):
            yield height, height * size, kind
        else:
            gapped = count((least + 1) * size)
            yield least, next(s for s in gapped if _kind(target, size, s) == wanted), kind


def table(tables: Tables, chooser: Chooser, size: int) -> str:
    """The fields of a ukern_transpose_table that follow its features."""
    target, entries, period = chooser.target, [], aliasing_stride(chooser.target, size)
    for (height, stride, kind), width in product(_members(target, size), SIDES):
        # Where one side is a single run, the planner would take the other's elements for larger ones.
        gap = kind == "gapped" or 1 in (width, height)
        read = (width + gap) * size
        if kind == "badly read":
            read = round_up(read, period)
        elif stride_class(target, read, size):  # as few of its class are
            read += 64
        strides = stride + size * (height == 1 and stride == size), read
        entries.append(_entry(tables, _job(chooser, size, width, height, strides), size, width))
    kinds = (STRIDES.index(_kind(target, size, stride)) for stride in range(2 * period))
    sides = tables.classes(SIDES)
    choices = tables.indexed("ukern_transpose_choice", "transposes", entries)
    return f"{size}, {sides}, {period}, {tables.array('uint8_t', 'strides', kinds)}, {choices}"
