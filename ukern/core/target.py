"""The machine that a program is planned for. Planners know no other, so it need not be this one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from . import cpu, kernels
from .costs import Costs, costs_of
from .cpu import Caches, Isa
from .kernels import Kernel
from .threads import planned_threads, run_time_caps


@dataclass(frozen=True, eq=False)
class Target:
    isas: tuple[Isa, ...]  # those that its kernels may use, lowest first
    caches: Caches = field(default_factory=Caches)
    threads: int = 1  # what `threads=None` uses for a large job
    costs: Costs = field(default_factory=Costs)
    thread_caps: int = 0  # UK_CAP_* bits: what may lower that count at run time

    @classmethod
    def named(cls, isas: Iterable[str], caches: Caches, threads: int = 1) -> "Target":
        wanted = {cpu.isas()[name] for name in isas}
        ordered = tuple(isa for isa in cpu.isas().values() if isa in wanted)
        return cls(ordered, caches, threads, costs_of(ordered))

    @cache  # noqa: B019 (targets are few)
    def usable(self, family: str, type: str, strategy: str | None = None) -> tuple[Kernel, ...]:
        """The variants that it can run: highest ISA first, and within that the defaults."""
        ranks = {isa.name: rank for rank, isa in enumerate(self.isas)}
        found = (k for k in kernels.family(family) if k.isa in ranks and k.type == type)
        chosen = (k for k in found if strategy is None or k.strategy == strategy)
        return tuple(sorted(chosen, key=lambda k: (-ranks[k.isa], not k.default)))

    @cache  # noqa: B019
    def best(self, family: str, type: str, strategy: str | None = None) -> tuple[Kernel, ...]:
        """The defaults of its highest ISA, in the order of their table."""
        found = [k for k in self.usable(family, type, strategy) if k.default]
        return tuple(k for k in found if k.isa == found[0].isa)

    def has(self, capability: str) -> bool:
        """Whether any of its ISAs does."""
        return any(capability in isa.capabilities for isa in self.isas)

    @property
    def has_pairs(self) -> bool:
        """Whether it has the kernels that take bfloat16 in pairs."""
        return self.has("pair_dot")

    @property
    def gains_by_bfloat16(self) -> bool:
        """Whether a product can be faster with its operands rounded to that."""
        return self.has_pairs and self.costs.pair_dot_gains

    @property
    def vector_bytes(self) -> int:
        return self.isas[-1].vector_bytes

    def idles_half(self, size: int) -> bool:
        """Whether so many bytes fill half a vector at most, and yet take as long as a whole one."""
        return 2 * size <= self.vector_bytes and not self.costs.splits_vectors


@cache
def _host(threads: int) -> Target:
    isas = tuple(cpu.isas()[name] for name in cpu.in_use())
    return Target(isas, cpu.caches(), threads, costs_of(isas, cpu.name()), run_time_caps())


def host() -> Target:
    """This machine, as far as this process may use it now."""
    return _host(planned_threads())
