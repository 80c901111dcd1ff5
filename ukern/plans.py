"""Plans: programs bound to arrays."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Any

from . import _native
from ._native import ffi
from .calls import Deferred, Request
from .core import kernels
from .core.arrays import Array, address
from .core.choices import Chooser
from .core.linking import Linked, link
from .core.program import Program
from .profiling import Profile, profile
from .repeats import sources

OPERATOR_HOMES = ("ukern.ops", "ukern.networks", "ukern.harness")


def _planned(request: Request, chooser: Chooser) -> tuple[Linked, bool]:
    """The program, and whether it allows for an `out` that overlaps an input."""
    linked = link(request.program(chooser))
    status = request.out is not None and _native.check_call(linked.handle, request.arrays)
    if not (status and request.overlaps(linked.program, status)):
        return linked, False
    again = Chooser(chooser.settings, chooser.forced, chooser.target)
    return link(request.program(again, overlaps=True)), True


class Binding:
    """A plan's arrays, found anew whenever C cannot tell that they are as they were: a tensor may
    have moved its memory, and a list its values."""

    def __init__(self, request: Request, chooser: Chooser, read: Callable[[], Request]) -> None:
        self.linked, self.stages = _planned(request, chooser)
        self._read, self._key = read, request.key()
        count = len(self.linked.program.interface.outputs) if request.out is None else 0
        self.made = tuple([_native.new_result(self.linked.handle, i) for i in range(count)])
        self._made_layouts = _native.layouts(self.made, False)
        self.c = ffi.new("uk_plan *", {"program": self.linked.call.program})
        self.address = int(ffi.cast("uintptr_t", self.c))
        self._addresses = ffi.new("uintptr_t[]", len(request.arrays) + count)
        self.c.arrays = ffi.cast("char **", self._addresses)
        self._retired: list[Linked] = []  # another thread may still be running one
        self._bind(request)

    def _bind(self, request: Request) -> None:
        linked, arrays = self.linked, request.arrays + self.made
        status = _native.check_call(linked.handle, arrays)
        if status and request.overlaps(linked.program, status) and not self.stages:
            raise ValueError("out has come to overlap an input since it was planned; plan again")
        self.request = request
        self._addresses[0 : len(arrays)] = list(map(address, arrays))

    def refresh(self) -> Request:
        request = self._read()
        if request.key() != self._key or _native.layouts(self.made, False) != self._made_layouts:
            raise ValueError(
                "an argument's shape, strides, type or setting has changed since it was planned; "
                "plan again"
            )
        self._bind(request)
        return request

    def replace(self, program: Program) -> None:
        self._retired.append(self.linked)
        self.linked = link(program)
        self.c.program = self.linked.call.program

    def run(self, value: Any) -> Any:
        request, linked = self.refresh(), self.linked
        arrays = (*request.arrays, *self.made)
        request.overlaps(linked.program, _native.take_turn(self.address, linked.handle, arrays))
        return value


def _places(tensors: list[Any]) -> list[tuple[Any, ...]]:
    return [(t.data_ptr(), t.shape, t.stride(), t.dtype) for t in tensors]


def _quickest(binding: Binding, arguments: tuple[Any, ...], value: Any) -> Callable[[], Any]:
    """A call that goes straight to C for as long as the arguments are seen to be unchanged."""
    request, slowly = binding.request, partial(binding.run, value)
    arrays, tensors, others, watched = request.arrays + binding.made, [], [], [*binding.made]
    for argument in arguments:
        # Asking PyTorch where a tensor lies takes a tenth as long as reading it by DLPack again.
        if hasattr(argument, "data_ptr") and hasattr(argument, "stride"):
            tensors.append(argument)
        elif argument is not None:
            others.append(argument)
            watched += () if hasattr(argument, "_ukern_key") else (argument,)
    places = _places(tensors) if tensors else []
    described, now = _native.describe(tuple(others)), _native.describe(seen := tuple(watched))
    in_place = not places or {place[0] for place in places} <= set(map(address, arrays))
    if not (described and now and in_place and sources(request, described[1])):
        return slowly
    bound = binding.address, binding.linked.handle, arrays, seen, now[0], value, slowly
    quickly = MethodType(_native.run_plan, bound)
    return (lambda: quickly() if _places(tensors) == places else slowly()) if tensors else quickly


class Plan:
    """An operator bound to its arrays, which it keeps alive. Calling it runs on their contents."""

    __slots__ = ("__call__", "_binding", "_forced", "source")
    if TYPE_CHECKING:  # at run time it is a slot, which holds a C function

        def __call__(self) -> Any: ...

    def __init__(
        self, request: Request, chooser: Chooser, source: partial[Request] | None = None
    ) -> None:
        """`source` is the operator with the arguments that it made the request from."""
        self._binding = binding = Binding(request, chooser, source or (lambda: request))
        self._forced, wrap = chooser.forced, binding.linked.program.interface.wrap
        arguments, out, self.source = request.arrays, request.out, source
        if source:
            keywords = {name: v for name, v in source.keywords.items() if name != "threads"}
            arguments, out = (*source.args, *keywords.values()), keywords.get("out")
        if out is None:
            out = wrap(binding.made) if wrap else binding.made[0]
        self.__call__ = _quickest(binding, arguments, out)  # type: ignore[method-assign]

    @property
    def program(self) -> Program:
        return self._binding.linked.program

    @property
    def forced(self) -> kernels.Kernel | None:
        return self._forced

    @property
    def request(self) -> Request:
        return self._binding.refresh()

    @property
    def outputs(self) -> tuple[Array, ...]:
        return self._binding.made or self.request.arrays[-1:]

    @property
    def c(self) -> Any:
        """The uk_plan, with the arrays' present addresses."""
        self._binding.refresh()
        return self._binding.c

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
        binding = self._binding
        binding.replace(
            binding.refresh().program(Chooser(forced=self._forced), overlaps=binding.stages)
        )

    def profile(self, packing: bool = False) -> Profile:
        """Runs the plan repeatedly and returns the time of each phase or layer.

        With `packing`, a convolution's kernel transform includes packing its weights.
        """
        return profile(self.program, self.c, packing)

    def __repr__(self) -> str:
        return f"<ukern plan: {', '.join(self.kernels) or 'nothing to do'}>"


def _is_operator(value: object) -> bool:
    """A subclass of Conv2d is one; what only makes weights is not."""
    if isinstance(value, type) or getattr(value, "__name__", "") in ("pack", "load"):
        return False
    homes = [str(getattr(owner, "__module__", "")) for owner in (value, *type(value).__mro__)]
    return any(home.startswith(OPERATOR_HOMES) for home in homes)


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
    source = partial(operator, *args, threads=Deferred(threads), **kwargs)
    planned = Plan(source(), Chooser(forced=forced), source)
    if forced and forced.name not in planned.kernels and planned.program.steps:
        raise ValueError(
            f"kernel {kernel!r} cannot serve this call, which takes {', '.join(planned.kernels)}"
        )
    return planned
