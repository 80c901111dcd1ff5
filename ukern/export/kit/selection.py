"""Which variants to export."""

from collections.abc import Callable, Iterator, Sequence

from ...core import cpu, kernels
from ...core.formats import formats
from ...core.groups import grouped
from ...core.kernels import Kernel
from ..targets import named_isa
from .choices import Choices, choices

Uses = dict[str, list[str]]  # by variant, the classes of shapes that it is chosen for

# The types and strategies that a whole product needs beside its kernel, by family.
FLOAT_HELPERS = {"pack": {("x8", "panels")}}
INTEGER_HELPERS = {
    "pack": {("x8", "groups"), ("x8", "rows")},
    "finish": {("s32", ""), ("f32", ""), ("u8", ""), ("u8", "fixed")},
}


def _of_isa(variants: Sequence[Kernel], isa: str) -> list[Kernel]:
    """Its own variants; where an extension changes no code, those of the ISA that it extends."""
    own, found = named_isa(isa), list[Kernel]()
    alike = [base for base in cpu.isas().values() if base.vector_bytes == own.vector_bytes]
    nearest_first = [isa, *[base.name for base in alike[::-1] if not base.features & ~own.features]]
    for kind in grouped(variants, lambda k: f"{k.family}/{k.type}/{k.strategy}").values():
        by_isa = grouped(kind, lambda k: k.isa)
        found += next((by_isa[name] for name in nearest_first if name in by_isa), [])
    return found


def _helpers(variants: Sequence[Kernel]) -> Iterator[Kernel]:
    """For each product's ISA, the first packing routine and output stage of each kind."""
    for isa, type in {(k.isa, k.type) for k in variants if k.signature == "gemm"}:
        helpers = INTEGER_HELPERS if formats()[type].is_integer else FLOAT_HELPERS
        for family, kinds in helpers.items():
            own = _of_isa(kernels.family(family), isa)
            yield from (next(k for k in own if (k.type, k.strategy) == kind) for kind in kinds)


def select(
    matching: Sequence[Kernel], isas: Sequence[str], tuned: Callable[[list[Kernel]], Uses] | None
) -> tuple[list[Kernel], Uses, Choices]:
    """With what they need. If there is `tuned`, it says which of this CPU's variants to keep."""
    if "wasm" in isas:
        raise ValueError("--isa wasm goes with MODEL.onnx")
    variants = [k for isa in isas for k in _of_isa(matching, isa)]
    if not isas:
        variants = [k for k in matching if k.supported]
    if not variants:
        own = ", ".join(dict.fromkeys(k.isa for k in matching))
        wanted = ", ".join(isas) or "this CPU"
        raise ValueError(f"no variant for {wanted} matches; with --isa there are some for {own}")
    uses = {}
    if tuned:
        uses = tuned([k for k in variants if k.supported])
        variants = [k for k in variants if k.name in uses]
        if not variants:
            raise ValueError("--tuned gives this CPU's choices, and none of them matches")
    chosen = choices(matching, isas, bool(tuned))
    variants += chosen.tables.variants
    return _by_preference([*variants, *_helpers(variants)]), uses, chosen


def _by_preference(variants: Sequence[Kernel]) -> list[Kernel]:
    """Within a family and type: by ISA, the lists' order of strategies, defaults, and size."""
    isas, first = list(cpu.isas()), dict[tuple[str, ...], int]()
    for index, k in enumerate(kernels.variants().values()):
        first.setdefault((k.family, k.type), index)
        first.setdefault((k.family, k.type, k.strategy), index)

    def rank(k: Kernel) -> tuple[int, ...]:
        strategy = first[k.family, k.type, k.strategy]
        tile = not k.default, -k.rows * k.columns, -k.columns
        return first[k.family, k.type], -isas.index(k.isa), strategy, *tile

    return sorted({k.name: k for k in variants}.values(), key=rank)
