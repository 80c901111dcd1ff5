"""Whole networks: the built-in ones, a user's file, and small random graphs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, UINT8, Array
from ukern.core.program import Work
from ukern.core.views import Shape
from ukern.networks.bounds import DEFAULT_MAX_BYTES
from ukern.networks.graph import WEIGHTED, Graph, Name, Node, Port
from ukern.networks.model import build
from ukern.networks.passes import optimise
from ukern.networks.passes.quantised import COMMUTING
from ukern.networks.shapes import Concrete

from ..draws import Draw
from ..memory import aligned, random_array
from ..trial import Case, Trial
from .networks.architectures import ARCHITECTURES, MOBILENETS, built_in
from .networks.reference import evaluate, unfused

# Of the largest result. Where floats are quantised after a sum, a last bit can move a whole step.
FLOAT_ERROR, MIXED_ERROR = 1e-4, 0.25
EXACT = COMMUTING | {"Dequantise", "Clip", "Shape", "Compute"}
IMAGE_SIZE = 224  # for a file that leaves it free
SWEEP_COST = 64  # the most for one case, in images of 224² through a MobileNet

Expected = tuple[Array, float | None]


def _joined(outputs: Array | Sequence[Array]) -> Array:
    """One array for all of a model's outputs."""
    if isinstance(outputs, np.ndarray):
        return outputs
    return np.concatenate([y.ravel() for y in outputs]) if len(outputs) > 1 else outputs[0]


@dataclass(frozen=True, kw_only=True)
class NetworkTrial(Trial):
    onnx: Callable[[], Any]  # gives a new ModelProto, for the peers

    def check(self, run: Callable[[], Any]) -> None:
        super().check(lambda: _joined(run()))


def _largest(values: Array) -> float:
    return float(np.max(np.abs(values.astype(float)), initial=0, where=np.isfinite(values)))


def _expected(graph: Graph, inputs: Sequence[Array]) -> Expected:
    result, error = _joined(evaluate(unfused(graph, inputs), inputs)), 0.0
    for node in optimise(graph).nodes:
        if node.dtype == FLOAT32 and node.op not in EXACT:
            error = max(error, FLOAT_ERROR)
        elif error and node.op == "Quantise":
            error = MIXED_ERROR
    return result, error * _largest(result)


def _multiply_adds(node: Node, shapes: Mapping[Name, Shape]) -> int:
    weight: Array = node.attrs["weight"]
    if "geometry" not in node.attrs:
        return prod(shapes[node.output]) * prod(weight.shape[1:])
    (images, channels, *sides), window = shapes[node.inputs[0]], node.attrs["geometry"]
    return int(
        window.work((images, *sides, channels), len(weight), 1, weight.shape[1]).multiply_adds
    )


def _work(concrete: Concrete, footprint: int) -> Work:
    layers = [node for node in concrete.graph.nodes if node.op in WEIGHTED]
    count = sum(_multiply_adds(node, concrete.shapes) for node in layers)
    footprint += sum(node.attrs["weight"].nbytes for node in layers)
    return Work(footprint, count, "u8s8" if any(n.dtype == UINT8 for n in layers) else "f32")


def _trial(
    graph: Graph,
    inputs: Sequence[Array],
    reference: Callable[[], Expected],
    onnx: Callable[[], Any],
) -> NetworkTrial:
    work = _work(unfused(graph, inputs), sum(x.nbytes for x in inputs))
    elements = sum(x.size for x in inputs)
    return NetworkTrial(build(graph), tuple(inputs), {}, reference, elements, work, onnx=onnx)


_graph = lru_cache(maxsize=2)(built_in)


@cache
def _answers(spec: tuple[str, bool, float, int], images: int) -> Expected:
    return _expected(_graph(*spec), [random_array((images, 3, spec[3], spec[3]), FLOAT32)])


def timed(
    name: str, int8: bool = False, width: float = 1, resolution: int = 224, batch: int = 1
) -> Trial:
    """A built-in network. Its batch takes turns between two images, to keep the reference quick."""
    spec, images = (name, int8, width, resolution), min(batch, 2)
    graph, turns = _graph(*spec), np.arange(batch) % images
    x = aligned(random_array((images, 3, resolution, resolution), FLOAT32)[turns])

    def reference() -> Expected:
        answers, tolerance = _answers(spec, images)
        return answers[turns], tolerance

    def onnx() -> Any:
        from .networks.writing import as_onnx

        return as_onnx(graph)

    return _trial(graph, [x], reference, onnx)


def standard() -> list[Case]:
    return [
        Case(f"network/{name}/{type}", partial(timed, name, type == "int8"), f"networks, {type}")
        for type in ("float32", "int8")
        for name in MOBILENETS
    ]


def sweep(d: Draw) -> Case:
    name, int8 = d.choice(tuple(ARCHITECTURES)), d.flag()
    width = d.choice((1, 0.35, 0.5, 0.75, 1.4)) if name in MOBILENETS else 1
    resolution = d.choice((224, 96, 128, 160, 192, 256, 299, 320, 384, 448, 512))
    cost = (width * resolution / 224) ** 2 * (1 if name in MOBILENETS else 8)
    batch = max(1, min(d.choice((1, 1, 1, 2, 3, 4, 8, 16, 32, 64)), int(SWEEP_COST / cost)))
    title = f"network/{name}_{width:g}/{'int8' if int8 else 'float32'}/{batch}x3x{resolution}x{resolution}"
    return Case(title, partial(timed, name, int8, width, resolution, batch), "networks")


def _stand_in(port: Port, seed: int) -> Array:
    """Free sizes become a batch of 1, 3 channels and an image of 224²."""
    if port.shape is None:
        raise ValueError(f"input {port.name!r} has no shape in the file, so none can be made up")
    shape = [n if isinstance(n, int) else IMAGE_SIZE if a else 1 for a, n in enumerate(port.shape)]
    if len(shape) == 4 and not any(isinstance(n, int) for n in port.shape[1:]):
        shape[1] = 3
    return random_array(tuple(shape), port.dtype, seed)


def file_case(path: str) -> Case:
    @cache
    def prepared() -> tuple[Graph, list[Array], Callable[[], Expected]]:
        from ukern.networks.reading.importer import read

        graph = read(path, DEFAULT_MAX_BYTES)
        inputs = [_stand_in(port, seed) for seed, port in enumerate(graph.inputs)]
        return graph, inputs, cache(partial(_expected, graph, inputs))

    def onnx() -> Any:
        from onnx import load

        return load(path, format="protobuf")

    return Case(f"network/{Path(path).name}", lambda: _trial(*prepared(), onnx), "networks")


def draw_call(d: Draw) -> Trial:

    from .networks.drawing import answer, draw_model

    proto, shape, exact = draw_model(d)
    x = d.place((4 * d.values(shape, FLOAT32)).astype(d.choice(("f4", "f4", "f8"))))

    def reference() -> Expected:
        y, largest = answer(proto, x.astype(FLOAT32))
        return y, 0 if exact else FLOAT_ERROR * largest

    return Trial(ukern.load(proto), (x,), {}, reference)
