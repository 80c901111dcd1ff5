"""`ukern inspect`: a variant's inner loop, and what llvm-mca makes of it on a model of a CPU."""

from typing import NamedTuple

from ukern.core import cpu
from ukern.core.kernels import Kernel

from . import programs
from .loops import Loop, inner_loop


class Estimate(NamedTuple):
    """Cycles for one iteration of a loop, with its data in L1."""

    cpu: str
    cycles: float
    ports: float  # what the busiest port, or the width of dispatch, allows
    multiply_ports: float  # the same for its multiplies alone; 0 if it has none

    @property
    def share(self) -> float:
        """Of the multiply ports' limit."""
        return self.multiply_ports / self.cycles


def loop_of(kernel: Kernel) -> Loop:
    whole_tile = f"{kernel.name}_{kernel.rows}"  # a product has a function for each height
    loop = inner_loop(programs.assembly(kernel), programs.architecture(kernel), whole_tile)
    if not loop:
        raise ValueError(f"{kernel.name} compiles to no loop")
    return loop


def _default_cpu(kernel: Kernel) -> str:
    """This one if it can run the variant, or else a common one that can."""
    isa = cpu.isas()[kernel.isa]
    return "native" if isa.usable else isa.model


def estimate(kernel: Kernel, loop: Loop, cpu: str | None = None) -> Estimate:
    arch, cpu = programs.architecture(kernel), cpu or _default_cpu(kernel)
    name, cycles, ports = programs.simulate(loop.instructions, arch, cpu)
    multiplies = programs.simulate(loop.multiplies, arch, cpu)[2] if loop.multiplies else 0
    return Estimate(name, cycles, ports, multiplies)
