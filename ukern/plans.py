"""Plans: programs bound to arrays."""

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any

from . import _native
from ._native import ffi, lib
from .calls import Deferred, Request, new_outputs
from .core import kernels
from .core.arrays import address
from .core.choices import Chooser

if TYPE_CHECKING:
    from .profiling import Profile

OPERATOR_HOMES = ("ukern.ops", "ukern.networks", "ukern.harness")


class Plan:
    """An operator bound to its arrays, which it keeps alive. Calling it runs on their contents."""

    __slots__ = ("__call__", "_keep", "c", "forced", "outputs", "program", "request")
    if TYPE_CHECKING:  # at run time it is a slot, which holds a C function

        def __call__(self) -> Any: ...

    def __init__(self, request: Request, chooser: Chooser) -> None:
        program, out = request.program(chooser), request.out
        if out is not None:
            ids = [*map(id, request.inputs), id(out)]
            if request.overlaps(lib.uk_check_arrays(len(ids), program.extents, ids)):
                program = request.program(Chooser(chooser.settings, chooser.forced), overlaps=True)
        self.request, self.program, self.forced = request, program, chooser.forced
        self.outputs = new_outputs(program) if out is None else [out]
        result = program.wrap(self.outputs) if program.wrap else self.outputs[0]
        arrays = (*request.inputs, *self.outputs)
        addresses = ffi.new("char *[]", [ffi.cast("char *", address(a)) for a in arrays])
        self.c = ffi.new("uk_plan *", (program.c, addresses))
        self._keep = [self.c, addresses, arrays, program]
        bound = int(ffi.cast("uintptr_t", self.c)), program.handle[2], result, self._keep
        self.__call__ = MethodType(_native.run_plan, bound)  # type: ignore[method-assign]

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the variants that it runs."""
        return self.program.kernels

    @property
    def workspace_bytes(self) -> int:
        """The scratch memory that one call uses, over all its threads."""
        return self.program.workspace_bytes

    def replan(self) -> None:
        """Follows the tuning now in force, on the same arrays."""
        program = Plan(self.request, Chooser(forced=self.forced)).program
        self._keep.append(program)  # the old one stays too: another thread may be running it
        self.program, self.c.program = program, program.c

    def profile(self, packing: bool = False) -> "Profile":
        """Runs the plan repeatedly and returns the time of each phase or layer.

        With `packing`, a convolution's kernel transform includes packing its weights.
        """
        from .profiling import profile

        return profile(self, packing)

    def __repr__(self) -> str:
        return f"<ukern plan: {', '.join(self.kernels) or 'nothing to do'}>"


def _is_operator(value: object) -> bool:
    """A subclass of Conv2d is one; what only makes weights is not."""
    if isinstance(value, type) or getattr(value, "__name__", "") in ("pack", "load"):
        return False
    homes = (getattr(owner, "__module__", "") for owner in (value, *type(value).__mro__))
    return any(str(home).startswith(OPERATOR_HOMES) for home in homes)


def plan(
    operator: Callable[..., Any],
    /,
    *args: Any,
    kernel: str | None = None,
    threads: int | None = None,
    **kwargs: Any,
) -> Plan:
    """Plans `operator(*args, **kwargs)` once, for a call that then costs almost nothing.

    `operator` is one of ukern's functions, a Conv2d or a model. `kernel` forces a variant.
    """
    if not _is_operator(operator):
        raise TypeError(
            f"operator must be a ukern function of arrays, a Conv2d or a model, not {operator!r}"
        )
    forced = None if kernel is None else kernels.named(kernel)
    request = operator(*args, threads=Deferred(threads), **kwargs)
    planned = Plan(request, Chooser(forced=forced))
    if forced and forced.name not in planned.kernels and planned.program.steps:
        raise ValueError(
            f"kernel {kernel!r} cannot serve this call, which takes {', '.join(planned.kernels)}"
        )
    return planned
