"""ukern.load, and the models that it returns."""

import ctypes
import operator
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..calls import Deferred, ProgramCache, call
from ..core.arrays import Array
from ..core.choices import Decision
from ..core.lazy import importing
from ..core.methods import DEFAULT_METHOD, Method
from ..core.target import host
from ..core.threads import check_threads
from ..repeats import remembering
from ..series import image_class, text_class
from .bounds import DEFAULT_MAX_BYTES
from .compiler import Network, compile_call, packed_network, sized
from .graph import Graph
from .inputs import as_input
from .nodes import IMAGES
from .passes import optimise
from .passes.packing import filters, unpack_weights
from .tensors import Port

CACHED_SHAPES = 512
CACHED_BYTES = 256 << 20  # of their programs; a MobileNet's takes under half a megabyte


class Model:
    """A network with its weights packed. Any number of threads may call it at once."""

    __slots__ = ("__weakref__", "_graph", "_network", "_run", "_threads")

    def __init__(
        self, optimised: Graph, threads: int | None, max_bytes: int, method: Method = DEFAULT_METHOD
    ) -> None:
        self._network = packed_network(optimised, max_bytes, method)
        packed, held = self._network.graph, self._network.weight_bytes
        self._graph, self._threads = packed, threads
        class_of = image_class if any(op.takes == IMAGES for op in packed.kinds) else text_class
        programs = ProgramCache(CACHED_SHAPES, min(CACHED_BYTES, (max_bytes - held) // 2), class_of)
        self._run = remembering(partial(_run, self._network, threads, programs), programs)

    @property
    def inputs(self) -> list[Port]:
        """The name, shape and dtype of each. A free size is its name in the file, or None."""
        return list(self._graph.inputs)

    @property
    def outputs(self) -> list[Port]:
        return list(self._graph.outputs)

    @property
    def nbytes(self) -> int:
        """Of the packed weights and the other constants."""
        return self._network.weight_bytes

    @property
    def decisions(self) -> list[Decision]:
        """Those that packing made, for the tuner."""
        return [decision for filter in filters(self._graph) for decision in filter.decisions]

    def __call__(self, *inputs: Any, out: Any = None, threads: int | None = None) -> Any:
        """The output for these inputs, in the order of `inputs`; a tuple if there are several."""
        return self._run(False, out, *inputs, threads=threads)

    def run(self, inputs: Mapping[str, Any], *, threads: int | None = None) -> dict[str, Array]:
        """All outputs by name, from all inputs by name."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict of arrays by name, not {type(inputs).__name__}")
        names = [port.name for port in self._graph.inputs]
        if set(inputs) - {name for _, name in self._graph.ignored} != set(names):
            raise ValueError(f"the model takes the inputs {names}, not {list(inputs)}")
        arrays = [inputs[name] for name in names]
        outputs: dict[str, Array] = self._run(True, None, *arrays, threads=threads)
        return outputs

    def __reduce__(self) -> tuple[type, tuple[Graph, int | None, int, Method]]:
        graph = unpack_weights(self._graph)
        return Model, (graph, self._threads, self._network.max_bytes, self._network.method)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name!r}: {port.dtype} {port.shape}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<ukern model: {inputs} -> {outputs}>"


def _run(
    network: Network, default_threads: int | None, programs: ProgramCache, by_name: bool, out: Any,
    *inputs: Any, threads: Any,
) -> Any:  # fmt: skip
    graph = network.graph
    if graph.ignored and len(inputs) == len(graph.inputs) + len(graph.ignored):
        inputs = tuple(x for at, x in enumerate(inputs) if at not in dict(graph.ignored))
    if len(inputs) != len(graph.inputs):
        names = [port.name for port in graph.inputs]
        raise TypeError(f"the model takes the inputs {names}, but {len(inputs)} came")
    if any(isinstance(value, dict) for value in inputs):
        raise TypeError("a dict of inputs goes to model.run")
    if out is not None and len(graph.outputs) > 1:
        raise TypeError(f"out is for a model with one output, not {len(graph.outputs)}")
    if threads is None:
        threads = default_threads
    elif isinstance(threads, Deferred) and threads.threads is None:
        threads = Deferred(default_threads)
    arrays = tuple(map(as_input, inputs, graph.inputs))
    return call(compile_call, (network, by_name), arrays, out, threads, programs)


def build(
    graph: Graph,
    threads: int | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    method: Method = DEFAULT_METHOD,
) -> Model:
    """A model from a graph as it was read."""
    graph = optimise(graph)
    shapes: Any = [port.shape for port in graph.inputs]
    model = Model(graph, threads, max_bytes, method)
    if all(shape is not None and all(isinstance(n, int) for n in shape) for shape in shapes):
        sized(host(), model._network, shapes)  # every call would fail alike, so it fails now
    return model


def _names(outputs: Any) -> list[str] | None:
    if outputs is None:
        return None
    several = isinstance(outputs, Iterable) and not isinstance(outputs, str | bytes)
    names = list(outputs) if several else [outputs]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"outputs must be tensors' names, not {type(name).__name__}")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"outputs must name at least one tensor, and none twice, not {names}")
    return names


def load(
    source: Any,
    *,
    threads: int | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    algorithm: str = "auto",
    precision: str = "float32",
    outputs: Iterable[str] | str | None = None,
) -> Model:
    """Reads an ONNX model from a path, bytes or a ModelProto, and packs its weights.

    `max_bytes` limits the weights together with the outputs and workspace of one call.
    `algorithm` and `precision` are as for Conv2d, and apply to each layer that they can;
    `precision="int8"` is as for matmul.
    `outputs` names any tensors of the graph to give instead of the file's; only what they need is read.
    """
    method = Method.checked(algorithm, precision)
    if isinstance(max_bytes, bool) or not hasattr(max_bytes, "__index__"):
        raise TypeError(f"max_bytes must be an int, not {type(max_bytes).__name__}")
    threads, max_bytes = check_threads(threads), operator.index(max_bytes)
    if max_bytes < 1:
        raise ValueError(f"max_bytes must be positive, not {max_bytes}")
    with importing():
        from .onnx.importer import read  # it needs the onnx package

    model = build(read(source, max_bytes, _names(outputs)), threads, max_bytes, method)
    # glibc would keep the unpacked weights' memory, which lies between the packed ones'.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
    return model
