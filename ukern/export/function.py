"""The function that an export makes of a planned call or of a model: its program and its parameters."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from ..calls import Request
from ..core.arrays import Array, native
from ..core.choices import Chooser
from ..core.methods import Method
from ..core.program import Program
from ..core.target import Target
from ..core.views import DType, Shape, View, dense_strides
from ..networks.bounds import DEFAULT_MAX_BYTES
from ..networks.compiler import Network, compile_call, packed_network
from ..networks.graph import Graph
from ..networks.passes import optimise
from ..networks.tensors import Port
from ..plans import Plan

Sizes = Mapping[str, Shape]  # by an input's name, or by that of a free size; "" is the only input


class Function(NamedTuple):
    program: Program
    inputs: list[tuple[str, View]]  # the parameters; a view's slot is its place among the arrays
    outputs: list[tuple[str, View]]  # a file may list one name twice
    built_in: dict[int, Array]  # the program's other inputs, by that slot


def _stand_in(shape: Shape, dtype: DType) -> Array:
    """Planning reads no element, so this claims to be dense and holds one."""
    one = np.empty(1, native(dtype))
    return np.lib.stride_tricks.as_strided(one, shape, dense_strides(shape, one.itemsize))


def _function(request: Request, chooser: Chooser, names: Sequence[str | None]) -> Function:
    """`names` are those of the inputs, with None for one that is built in."""
    program = request._replace(threads=1).program(chooser)
    views = list(zip(names, program.interface.inputs, request.inputs, strict=True))
    network = next((o for o in request.options if isinstance(o, Network)), None)
    results = [port.name for port in network.graph.outputs] if network else ["result"]
    return Function(
        program,
        [(name, view) for name, view, _ in views if name is not None],
        list(zip(results, program.interface.outputs, strict=True)),
        {view.slot: array for name, view, array in views if name is None},
    )


def _input_names(plan: Plan) -> list[str | None]:
    """An operator's inputs are its arrays and packed weights in its signature's order, then its quants."""
    request, source = plan.request, plan.source
    if request.compile is compile_call:
        network: Any = request.options[0]
        return [port.name for port in network.graph.inputs]
    if source is None:
        return [str(index) for index in range(len(request.inputs))]
    given = signature(source.func).bind(*source.args, **source.keywords).arguments
    names = [
        None if hasattr(value, "_ukern_key") or isinstance(value, int | float) else name
        for name, value in given.items()
        if name in ("x", "a", "b", "q", "k", "v", "weight", "bias", "mask") and value is not None
    ]
    return names + [None] * (len(request.inputs) - len(names))


def of_plan(plan: Plan) -> Function:
    if not isinstance(plan, Plan):
        raise TypeError(
            f"plan must be what ukern.plan returns, as for ukern.plan(model, x), not {type(plan).__name__}"
        )
    request, names = plan.request, _input_names(plan)
    pairs = zip(names, request.inputs, strict=True)
    inputs = tuple(x if name is None else _stand_in(x.shape, x.dtype) for name, x in pairs)
    out = None if request.out is None else _stand_in(request.out.shape, request.out.dtype)
    return _function(request._replace(inputs=inputs, out=out), Chooser(forced=plan.forced), names)


def _fixed_shapes(ports: Sequence[Port], given: Sizes) -> list[Shape]:
    """A free size that one input's shape fixes is fixed in the others too."""
    names = [port.name for port in ports]
    given = {name or (names[0] if len(names) == 1 else ""): shape for name, shape in given.items()}
    free = {n for port in ports for n in port.shape or () if isinstance(n, str)}
    sizes: dict[Any, Any] = {}
    for port in (port for port in ports if port.name in given):
        sizes |= zip(port.shape or (), given[port.name], strict=False)
    for name, numbers in given.items():
        if name not in names and not (name in free and len(numbers) == 1):
            also = f", or give one of the free sizes {sorted(free)} a number" * bool(free)
            raise ValueError(f"--shape must name one of the inputs {names}{also}, not {name!r}")
        sizes |= {} if name in names else {name: numbers[0]}
    shapes, missing = [], []
    for port in ports:
        shape: Any = tuple(sizes.get(n, n) if isinstance(n, str) else n for n in port.shape or ())
        if port.name in given:
            shapes.append(given[port.name])
        elif port.shape is not None and all(isinstance(n, int) for n in shape):
            shapes.append(shape)
        else:
            missing.append(f"{port.name!r} {'has no shape' if port.shape is None else shape}")
    if missing:
        more = f" and {len(missing) - 4} more" * (len(missing) > 4)
        raise ValueError(
            f"an export has fixed sizes, and these inputs have free ones: {', '.join(missing[:4])}{more}. "
            "Give --shape INPUT=1,3,224,224 for an input, or --shape SIZE=128 for a named size"
        )
    return shapes


def of_model(graph: Graph, sizes: Sizes, target: Target | None, method: Method) -> Function:
    """From a graph as it was read. Without a target it is for this machine, by the tuning file."""
    shapes = _fixed_shapes(graph.inputs, sizes)
    network = packed_network(optimise(graph), DEFAULT_MAX_BYTES, method, target)
    ports = network.graph.inputs
    inputs = tuple(_stand_in(shape, port.dtype) for shape, port in zip(shapes, ports, strict=True))
    request = Request(compile_call, (network, False), inputs, None, 1)
    return _function(request, Chooser(target=target), [port.name for port in ports])
