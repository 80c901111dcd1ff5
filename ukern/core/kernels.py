"""The C kernel table, as Python sees it. Families are read when first asked for."""

from functools import cache
from typing import Any, NamedTuple

from .._native import ffi, lib
from . import cpu


class Kernel(NamedTuple):
    name: str
    family: str
    type: str
    strategy: str
    isa: str
    signature: str
    element_size: int
    rows: int  # of the tile
    columns: int
    default: bool  # planners may choose it untuned; if not, only the tuner or `kernel=` does
    vector_bytes: int  # these two are its ISA's
    capabilities: frozenset[str]
    address: Any  # of the C function; NULL where this build skipped the ISA

    @property
    def supported(self) -> bool:
        """Whether this process may run it."""
        return self.isa in cpu.in_use()

    @property
    def function(self) -> Any:
        return ffi.cast(f"uk_{self.signature}_fn *", self.address)


_met: dict[str, Kernel] = {}  # by name, so that finding one does not read the whole table


def _read(first: int, count: int) -> tuple[Kernel, ...]:
    isas, found = cpu.isas(), []
    for row in lib.uk_kernels[first : first + count]:
        *names, size, rows, columns, default = ffi.string(row.row).decode().split(",")
        isa = isas[names[4]]
        sizes = int(size), int(rows), int(columns), bool(int(default)), isa.vector_bytes
        found.append(Kernel._make((*names, *sizes, isa.capabilities, row.function)))
    _met.update({kernel.name: kernel for kernel in found})
    return tuple(found)


@cache
def family(name: str) -> tuple[Kernel, ...]:
    first = ffi.new("size_t *")
    count = lib.uk_find_family(name.encode(), first)
    return _read(first[0], count)


@cache
def variants() -> dict[str, Kernel]:
    """Every variant of every ISA, by name. The probes of the limits are not among them."""
    return {k.name: k for k in _read(0, lib.uk_kernel_count) if k.family != "probe"}


@cache
def function(name: str) -> Any:
    """The C function of a variant, which this CPU must be able to run."""
    kernel = _met.get(name)
    return (kernel if kernel and kernel.supported else named(name)).function


def named(name: object) -> Kernel:
    """The variant that a user asked for by name."""
    if not isinstance(name, str):
        raise TypeError(f"kernel must be a variant's name, not {type(name).__name__}")
    kernel = variants().get(name)
    if kernel is None:
        raise ValueError(f"kernel {name!r} does not exist; `ukern list` shows the variants")
    if not kernel.supported:
        raise ValueError(f"kernel {name!r} needs {kernel.isa}, which is not in use here")
    return kernel
