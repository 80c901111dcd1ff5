"""Which variants to export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ukern.core import cpu, kernels, tuning
from ukern.core.kernels import Kernel

from .. import families
from ..bench import selected_variants
from ..ratios import grouped

Uses = dict[str, list[str]]  # by variant, the classes of shapes that it is chosen for

# The types and strategies that a whole product needs beside its kernel, by family.
FLOAT_HELPERS = {"pack": {("x8", "panels")}}
INTEGER_HELPERS = {
    "pack": {("x8", "groups"), ("x8", "rows")},
    "finish": {("s32", ""), ("f32", ""), ("u8", ""), ("u8", "fixed")},
}


def features(isa: str) -> int:
    """The UK_CPU_ bits that an ISA's kernels need."""
    return cpu.isas()[isa].features


def _of_isa(variants: Sequence[Kernel], isa: str) -> list[Kernel]:
    """Its own variants; where an extension changes no code, those of the ISA that it extends."""
    if isa not in cpu.isas():
        raise ValueError(f"--isa is {isa!r}; it must be one of {', '.join(cpu.isas())}")
    bases = [n for n in cpu.isas() if features(n) and not features(n) & ~features(isa)]
    kinds = grouped(variants, lambda k: f"{k.family}/{k.type}/{k.strategy}").values()
    return [
        k
        for kind in kinds
        for k in [k for k in kind if k.isa == isa] or [k for k in kind if k.isa in bases]
    ]


def _helpers(variants: Sequence[Kernel]) -> Iterator[Kernel]:
    """For each product's ISA, the first packing routine and output stage of each kind."""
    for isa, type in {(k.isa, k.type) for k in variants if k.signature == "gemm"}:
        for family, kinds in (INTEGER_HELPERS if type == "u8s8" else FLOAT_HELPERS).items():
            own = _of_isa(kernels.family(family), isa)
            yield from (next(k for k in own if (k.type, k.strategy) == kind) for kind in kinds)


def chosen_by_library(variants: Sequence[Kernel]) -> Uses:
    """Those that the tuning file names, and those that plans now take on their families' cases."""
    uses = defaultdict(set)
    for key, knobs in tuning.in_force().items():
        for value in knobs.values():
            uses[str(value)].add(key)
    cases = {
        (k.family, k.type, case.name): case
        for k in variants
        for case in families.family(k.family).cases(k)
    }
    for case in cases.values():
        program = case.build().plan().program
        for name in program.kernels:
            uses[name] |= {d.key for d in program.decisions if d.value == name}
    return {k.name: sorted(uses[k.name]) for k in variants if k.name in uses}


def select(pattern: str | None, isas: Sequence[str], tuned: bool) -> tuple[list[Kernel], Uses]:
    matching = selected_variants(pattern)
    variants = [k for isa in isas for k in _of_isa(matching, isa)]
    if not isas:
        variants = [k for k in matching if k.supported]
    if not variants:
        own = ", ".join(dict.fromkeys(k.isa for k in matching))
        wanted = ", ".join(isas) or "this CPU"
        raise ValueError(f"no variant for {wanted} matches; with --isa there are some for {own}")
    uses = {}
    if tuned:
        uses = chosen_by_library([k for k in variants if k.supported])
        variants = [k for k in variants if k.name in uses]
        if not variants:
            raise ValueError("--tuned gives this CPU's choices, and none of them matches")
    return _by_preference([*variants, *_helpers(variants)]), uses


def _by_preference(variants: Sequence[Kernel]) -> list[Kernel]:
    """Within a family and type: highest ISA, then the lists' order of strategies, then largest."""
    isas, first = list(cpu.isas()), dict[tuple[str, ...], int]()
    for index, k in enumerate(kernels.variants().values()):
        first.setdefault((k.family, k.type), index)
        first.setdefault((k.family, k.type, k.strategy), index)

    def rank(k: Kernel) -> tuple[int, ...]:
        strategy = first[k.family, k.type, k.strategy]
        tile = -k.rows * k.columns, -k.columns
        return first[k.family, k.type], -isas.index(k.isa), strategy, *tile

    return sorted({k.name: k for k in variants}.values(), key=rank)
