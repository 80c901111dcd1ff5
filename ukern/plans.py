"""Plans: programs bound to arrays."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._native import ffi, lib
from .calls import Deferred, Request, new_outputs, raise_for
from .core import kernels
from .core.arrays import address
from .core.choices import Chooser

if TYPE_CHECKING:
    from .profiling import Profile

OPERATOR_HOMES = ("ukern.ops", "ukern.networks", "ukern.harness")

_run_plan = lib.uk_run_plan


class Plan:
    """An operator bound to its arrays, which it keeps alive. Calling it runs on their contents."""

    __slots__ = ("_addresses", "_result", "c", "forced", "outputs", "program", "request")

    def __init__(self, request: Request, chooser: Chooser) -> None:
        program, out = request.program(chooser), request.out
        if out is not None:
            ids = [*map(id, request.inputs), id(out)]
            if request.overlaps(lib.uk_check_arrays(len(ids), program.extents, ids)):
                program = request.program(Chooser(chooser.settings, chooser.forced), overlaps=True)
        self.request, self.program, self.forced = request, program, chooser.forced
        self.outputs = new_outputs(program) if out is None else [out]
        self._result = program.wrap(self.outputs) if program.wrap else self.outputs[0]
        arrays = (*request.inputs, *self.outputs)
        self._addresses = ffi.new("char *[]", [ffi.cast("char *", address(a)) for a in arrays])
        self.c = ffi.new("uk_plan *", (program.c, self._addresses))

    def __call__(self) -> Any:
        if _run_plan(self.c):
            raise_for(lib.UK_NO_MEMORY)
        return self._result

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
        program.keep.append(self.program)  # another thread may be running it
        self.program, self.c.program = program, program.c

    def profile(self) -> "Profile":
        """Runs the plan repeatedly and returns the time of each phase or layer."""
        from .profiling import profile

        return profile(self)

    def __repr__(self) -> str:
        return f"<ukern plan: {', '.join(self.kernels) or 'nothing to do'}>"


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
    if not getattr(operator, "__module__", "").startswith(OPERATOR_HOMES):
        raise TypeError(f"operator must be a ukern function, Conv2d or model, not {operator!r}")
    forced = None if kernel is None else kernels.named(kernel)
    request = operator(*args, threads=Deferred(threads), **kwargs)
    planned = Plan(request, Chooser(forced=forced))
    if forced and forced.name not in planned.kernels and planned.program.steps:
        raise ValueError(
            f"kernel {kernel!r} cannot serve this call, which takes {', '.join(planned.kernels)}"
        )
    return planned
