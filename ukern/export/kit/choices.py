"""Which tables of choices an export gets, and the files that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from ...core import cpu
from ...core.choices import Chooser
from ...core.formats import formats
from ...core.kernels import Kernel
from ...core.target import Target
from ...steps.transposes import TRANSPOSE_TYPES
from ..targets import named_isa, target_of
from . import products, transposes
from .tables import Tables


class Choices(NamedTuple):
    tables: Tables
    rows: dict[str, list[str]]  # of each operation's list of tables, the best first


def _choosers(isas: Sequence[str], tuned: bool) -> Iterator[Chooser]:
    """One for each ISA, highest first; without any, for this CPU."""
    order = list(cpu.isas())
    targets = [target_of([named_isa(isa).name]) for isa in sorted(set(isas), key=order.index)[::-1]]
    for target in targets or [Chooser().target]:
        # ukern_pack lays out no pairs of bfloat16.
        plain = tuple(isa for isa in target.isas if "pair_dot" not in isa.capabilities)
        yield Chooser(Chooser().settings if tuned else {}, target=replace(target, isas=plain))


def choices(matching: Sequence[Kernel], isas: Sequence[str], tuned: bool) -> Choices:
    """A type gets a table if all its default variants match. The table may name others too."""
    tables, names = Tables(), {k.name for k in matching}
    rows: dict[str, list[str]] = {"transpose": [], "product": []}
    for chooser in _choosers(isas, tuned):
        target = chooser.target
        features = reduce(or_, (isa.features for isa in target.isas))

        def matches(family: str, type: str, target: Target = target) -> bool:
            defaults = target.best(family, type)  # `make generate ONLY=` may leave none
            return bool(defaults) and all(k.name in names for k in defaults)

        for size, type in TRANSPOSE_TYPES.items():
            if matches("transpose", type):
                rows["transpose"].append(
                    f"{{{features}, {transposes.table(tables, chooser, size)}}}"
                )
        for type in products.TYPES:
            if matches("gemm", type):
                fields = products.table(tables, chooser, formats()[type])
                rows["product"].append(f"{{{features}, {fields}}}")
    return Choices(tables, rows)
