"""Whole networks: the built-in ones, a user's file, and small random graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, Array
from ukern.core.program import Work
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.graph import Graph
from ukern.networks.model import build
from ukern.networks.operators.weighted import Weighted
from ukern.networks.passes import optimise
from ukern.networks.shaping import with_shapes
from ukern.networks.tensors import Port, real

from ..draws import Draw
from ..memory import aligned, random_array
from ..trial import Case, Trial
from .networks.architectures import ARCHITECTURES, MOBILENETS, built_in
from .networks.description import Description
from .networks.reference import FLOAT_ERROR, evaluate
from .networks.sketch import as_graph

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


def _expected(model: Description, inputs: Sequence[Array]) -> Expected:
    outputs, tolerance = evaluate(model, inputs)
    return _joined(outputs), tolerance


def _work(graph: Graph, inputs: Sequence[Array]) -> Work:
    shaped, shapes = with_shapes(optimise(graph), [x.shape for x in inputs], Budget(2**62))
    footprint, count, arithmetic = sum(x.nbytes for x in inputs), 0, "f32"
    for node in shaped.nodes:
        if isinstance(op := node.op, Weighted):
            x, (outputs, depth, *_) = shapes[node.inputs[0]], op.shape
            image = (x[0], *x[2:], x[1]) if op.rank == 4 else (prod(x[:-1]), 1, 1, depth)
            count += op.window.work(image, outputs, 1, depth).multiply_adds
            footprint += real(op.weight).nbytes
            arithmetic = "u8s8" if op.quants else arithmetic
    return Work(footprint, count, arithmetic)


def _trial(
    graph: Graph, inputs: list[Array], reference: Callable[[], Expected], onnx: Callable[[], Any]
) -> NetworkTrial:
    work, elements = _work(graph, inputs), sum(x.size for x in inputs)
    return NetworkTrial(build(graph), tuple(inputs), {}, reference, elements, work, onnx=onnx)


_built_in = lru_cache(maxsize=2)(built_in)


@cache
def _answers(spec: tuple[str, bool, float, int], images: int) -> Expected:
    return _expected(_built_in(*spec), [random_array((images, 3, spec[3], spec[3]), FLOAT32)])


def timed(
    name: str, int8: bool = False, width: float = 1, resolution: int = 224, batch: int = 1
) -> Trial:
    """A built-in network. Its batch takes turns between two images, to keep the reference quick."""
    spec, images = (name, int8, width, resolution), min(batch, 2)
    model, turns = _built_in(*spec), np.arange(batch) % images
    x = aligned(random_array((images, 3, resolution, resolution), FLOAT32)[turns])

    def reference() -> Expected:
        answers, tolerance = _answers(spec, images)
        return answers[turns], tolerance

    def onnx() -> Any:
        from .networks.writing import as_onnx

        return as_onnx(model)

    return _trial(as_graph(model), [x], reference, onnx)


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
        from ukern.networks.onnx.importer import read

        from .networks.writing import described

        graph = read(path, DEFAULT_MAX_BYTES)
        inputs = [_stand_in(port, seed) for seed, port in enumerate(graph.inputs)]
        return graph, inputs, cache(lambda: _expected(described(onnx(), graph.inputs), inputs))

    def onnx() -> Any:
        from onnx import load

        return load(path, format="protobuf")

    return Case(f"network/{Path(path).name}", lambda: _trial(*prepared(), onnx), "networks")


def draw_call(d: Draw) -> Trial:
    from ukern.networks import onnx  # noqa: F401  it names the extra, if onnx is missing

    from .networks.drawing import answer, draw_model

    proto, shape, exact = draw_model(d)
    x = d.place((4 * d.values(shape, FLOAT32)).astype(d.choice(("f4", "f4", "f8"))))

    def reference() -> Expected:
        y, largest = answer(proto, x.astype(FLOAT32))
        return y, 0 if exact else FLOAT_ERROR * largest

    return Trial(ukern.load(proto), (x,), {}, reference)
