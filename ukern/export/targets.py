"""The machine that the names of ISAs stand for."""

from collections.abc import Sequence
from dataclasses import replace

from ..core import cpu
from ..core.cpu import Caches, Isa
from ..core.target import Target, host

# Every CPU that has the first has the second, though neither extends the other.
IMPLIED = {"avx512bf16": "avx512vnni", "neoni8mm": "neondot"}


def named_isa(name: str) -> Isa:
    if name not in cpu.isas():
        raise ValueError(f"--isa is {name!r}; it must be one of {', '.join(cpu.isas())}")
    return cpu.isas()[name]


def _is_below(base: Isa, isa: Isa) -> bool:
    """The ISAs that extend no other need one feature each, and a CPU with one has the narrower ones."""
    plain = base.features.bit_count() <= 1 and base.vector_bytes <= isa.vector_bytes
    return plain and base.arch in ("any", isa.arch)


def target_of(names: Sequence[str]) -> Target:
    """A CPU with these ISAs. If this one has them, the caches are its own, and otherwise usual ones."""
    given = [*map(named_isa, names), *(named_isa(IMPLIED[n]) for n in names if n in IMPLIED)]
    if len({isa.arch for isa in given} - {"any"}) > 1:
        raise ValueError(f"--isa names {', '.join(names)}, which no one CPU has")
    below = [base for base in cpu.isas().values() if any(_is_below(base, isa) for isa in given)]
    target = Target.named([isa.name for isa in (*given, *below)], Caches())
    return replace(host(), isas=target.isas) if all(isa.usable for isa in target.isas) else target
