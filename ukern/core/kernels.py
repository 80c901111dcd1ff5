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
    supported: bool
    function: Any  # the C function, typed by its signature


def _read(first: int, count: int) -> tuple[Kernel, ...]:
    isas, found = cpu.isas(), []
    for row in lib.uk_kernels[first : first + count]:
        name, group, type, strategy, isa, signature, *sizes = (
            ffi.string(row.row).decode().split(",")
        )
        size, rows, columns = map(int, sizes)
        function = ffi.cast(f"uk_{signature}_fn *", row.function)
        usable = isas[isa].usable
        found.append(
            Kernel(
                name, group, type, strategy, isa, signature, size, rows, columns, usable, function
            )
        )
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
def usable(family_name: str, type: str, strategy: str | None = None) -> tuple[Kernel, ...]:
    """The variants that this process may run, highest ISA first."""
    order = list(cpu.isas())
    found = (k for k in family(family_name) if k.supported and k.type == type)
    chosen = (k for k in found if strategy is None or k.strategy == strategy)
    return tuple(sorted(chosen, key=lambda k: -order.index(k.isa)))


@cache
def best(family_name: str, type: str, strategy: str | None = None) -> tuple[Kernel, ...]:
    """Those of `usable` that belong to its highest ISA."""
    found = usable(family_name, type, strategy)
    return tuple(k for k in found if k.isa == found[0].isa)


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
