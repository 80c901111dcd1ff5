"""Whole networks: the built-in ones, a user's file, and small random graphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, Array
from ukern.core.methods import DEFAULT_METHOD, Method
from ukern.core.program import Work
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.graph import Graph
from ukern.networks.model import Model, build
from ukern.networks.operators.blockwise import BlockDense
from ukern.networks.operators.dynamic import IntegerDense
from ukern.networks.operators.weighted import Weighted
from ukern.networks.passes import optimise
from ukern.networks.shaping import with_shapes
from ukern.networks.tensors import Port, real

from ..draws import Draw
from ..memory import aligned, random_array
from ..trial import Case, Trial, largest_finite, uses_bfloat16
from .convolutions.draws import any_method
from .networks import text
from .networks.architectures import ARCHITECTURES, MOBILENETS, built_in
from .networks.description import Description
from .networks.inputs import Given, inputs_for
from .networks.reference import FLOAT_ERROR, evaluate
from .networks.sketch import as_graph
from .networks.stacks import draw_stack

# The most for one swept case, in images of 224² through a MobileNet, and in tokens.
SWEEP_COST, SWEEP_TOKENS = 12, 256
RESOLUTIONS = 224, 96, 128, 160, 192, 256, 299, 320, 384, 448, 512
UPSAMPLINGS = "transposed", "linear", "nearest"
# Of the largest result, for a network whose products round their operands to bfloat16.
BFLOAT16_ERROR = 0.1
# The seeded gates of a built-in MobileNet V3 amplify that rounding to a fifth, in any runtime.
GATED_BFLOAT16_ERROR = 0.25
# And for one whose products round their inputs to 8 bits, by ranges that depend on the data.
DYNAMIC_ERROR = 0.1
TEXT_CASES = ("encoder", 16, 0), ("encoder", 128, 0), ("decoder", 1, 64), ("decoder", 128, 0)

Expected = tuple[Array, float | None]


def listed(outputs: Any) -> list[Array]:
    """A model's outputs, however its runtime returns them."""
    if hasattr(outputs, "shape"):
        return [np.asarray(outputs)]
    return list(outputs.values() if isinstance(outputs, Mapping) else outputs)


def _joined(outputs: Any) -> Array:
    """One array for all of a model's outputs."""
    first, *others = listed(outputs)
    return np.concatenate([y.ravel() for y in (first, *others)]) if others else first


@dataclass(frozen=True, kw_only=True)
class NetworkTrial(Trial):
    onnx: Callable[[], Any]  # gives a new ModelProto, for the peers
    method: Method = DEFAULT_METHOD
    path: str = ""  # of its file, if it has one

    def check(self, run: Callable[[], Any]) -> None:
        super().check(lambda: _joined(run()))


def _expected(model: Description, inputs: Sequence[Array]) -> Expected:
    outputs, tolerance = evaluate(model, inputs)
    return _joined(outputs), tolerance


def _rounds(model: Model, inputs: Sequence[Array], method: Method) -> bool:
    """Whether bfloat16 is both asked for and used."""
    return method.precision == "bfloat16" and uses_bfloat16(ukern.plan(model, *inputs))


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
        elif isinstance(op, IntegerDense):
            count += prod(shapes[node.output]) * op.channels
            footprint, arithmetic = footprint + op.outputs * op.channels, "u8s8"
        elif isinstance(op, BlockDense):
            outputs, depth, bits, *_ = op.layout
            count += prod(shapes[node.output]) * depth
            footprint += outputs * depth * bits // 8
            arithmetic = "u8s8" if op.may_round else arithmetic
    return Work(footprint, count, arithmetic)


def _trial(
    graph: Graph, inputs: list[Array], exact: Callable[[], Expected], onnx: Callable[[], Any],
    method: Method, path: str = "", rounding: float = BFLOAT16_ERROR,
) -> NetworkTrial:  # fmt: skip
    model = build(graph, method=method)

    def reference() -> Expected:
        y, tolerance = exact()
        if _rounds(model, inputs, method):
            return y, (tolerance or 0) + rounding * largest_finite(y)
        return y, tolerance

    work, elements = _work(graph, inputs), sum(x.size for x in inputs)
    return NetworkTrial(
        model, tuple(inputs), {}, reference, elements, work, onnx=onnx, method=method, path=path
    )


def _written(model: Description) -> Any:
    from .networks.writing import as_onnx

    return as_onnx(model)


_built_in = lru_cache(maxsize=2)(built_in)


@cache
def _answers(spec: tuple[str, bool, float, int], images: int) -> Expected:
    return _expected(_built_in(*spec), [random_array((images, 3, spec[3], spec[3]), FLOAT32)])


def timed(
    name: str, int8: bool = False, width: float = 1, resolution: int = 224, batch: int = 1,
    method: Method = DEFAULT_METHOD,
) -> Trial:  # fmt: skip
    """A built-in network. Its batch takes turns between two images, to keep the reference quick."""
    spec, images = (name, int8, width, resolution), min(batch, 2)
    model, turns = _built_in(*spec), np.arange(batch) % images
    x = aligned(random_array((images, 3, resolution, resolution), FLOAT32)[turns])

    def reference() -> Expected:
        answers, tolerance = _answers(spec, images)
        return answers[turns], tolerance

    rounding = GATED_BFLOAT16_ERROR if name.startswith("mobilenet_v3") else BFLOAT16_ERROR
    onnx = partial(_written, model)
    return _trial(as_graph(model), [x], reference, onnx, method, rounding=rounding)


def _float_answers(kind: str, ports: Sequence[Port], inputs: Sequence[Array]) -> Expected:
    from .networks.transformers import transformer
    from .networks.writing import described

    return _expected(described(transformer(kind), ports), inputs)


def timed_text(kind: str, storage: str, length: int, past: int = 0, batch: int = 1) -> Trial:
    """A built-in encoder or decoder, on `length` tokens that follow `past` cached ones."""
    from ukern.networks.onnx.importer import read

    from .networks.transformers import SIZES, transformer

    proto = partial(transformer, kind, storage)
    graph = read(proto(), DEFAULT_MAX_BYTES)
    ids = np.random.default_rng(0).integers(0, SIZES[kind].vocabulary, (batch, length))
    feeds = text.feeds(graph.inputs, ids, past)
    inputs = [aligned(feeds[port.name]) for port in graph.inputs]

    def reference() -> Expected:
        y, tolerance = _float_answers(kind, graph.inputs, inputs)
        return y, tolerance if storage == "float32" else DYNAMIC_ERROR * largest_finite(y)

    return _trial(graph, inputs, reference, proto, DEFAULT_METHOD)


def _text_case(kind: str, storage: str, length: int, past: int = 0, batch: int = 1) -> Case:
    name = f"network/{kind}/{storage}/{batch}x{length}" + f"_after_{past}" * bool(past)
    make = partial(timed_text, kind, storage, length, past, batch)
    return Case(name, make, "text networks", routine=length < 128)


def standard() -> Iterator[Case]:
    for type, name in product(("float32", "int8"), MOBILENETS):
        make = partial(timed, name, type == "int8")
        yield Case(f"network/{name}/{type}", make, f"networks, {type}")
    for name in (name for name in ARCHITECTURES if name not in MOBILENETS):
        make = partial(timed, name)
        yield Case(f"network/{name}/float32", make, "larger networks, float32", routine=False)
    for name in *MOBILENETS, "resnet50":
        make = partial(timed, name, method=Method(precision="bfloat16"))
        yield Case(f"network/{name}/bfloat16", make, "networks, bfloat16", routine=False)
    for storage in text.STORAGES if find_spec("onnx") else ():
        for kind, length, past in TEXT_CASES:
            yield _text_case(kind, storage, length, past)


def timed_vision(kind: str, form: str, width: int, resolution: int, batch: int = 1) -> Trial:
    """`form` is a segmenter's upsampling, or a transformer's storage. ONNX Runtime is the reference."""
    from ukern.networks.onnx.importer import read

    from .networks import vision

    proto = exact = {
        "detector": partial(vision.detector, width, resolution),
        "segmenter": partial(vision.segmenter, width, form, resolution),
        "vit": partial(vision.vision_transformer, form, resolution),
    }[kind]
    if rounds := kind == "vit" and form != "float32":
        exact = partial(vision.vision_transformer, "float32", resolution)
    graph = read(proto(), DEFAULT_MAX_BYTES)
    inputs = [random_array((batch, 3, resolution, resolution), FLOAT32)]

    def reference() -> Expected:
        y, tolerance = _by_onnx_runtime(exact().SerializeToString(), graph, inputs)
        return y, DYNAMIC_ERROR * largest_finite(y) if rounds else tolerance

    return _trial(graph, inputs, reference, proto, DEFAULT_METHOD)


def _swept_text(d: Draw) -> Case:
    kind, length = d.choice(text.KINDS), d.integer(1, d.choice((8, 64, 256)))
    past = d.choice((0, d.integer(1, 1000))) if kind == "decoder" else 0
    batch = max(1, min(d.choice((1, 1, 2, 4)), SWEEP_TOKENS // length))
    return _text_case(kind, d.choice(text.STORAGES), length, past, batch)


def _swept_vision(d: Draw) -> Case:
    kind, form, width, resolution = d.choice((
        ("detector", "float32", d.choice((16, 16, 8, 24)), 32 * d.integer(5, 13)),
        ("segmenter", d.choice(UPSAMPLINGS), d.choice((8, 16, 24, 32)), 8 * d.integer(8, 24)),
        ("vit", d.choice(text.STORAGES), 192, d.choice((224, 224, 128, 160, 256, 384))),
    ))  # fmt: skip
    batch = d.choice((1, 1, 2)) if resolution <= 224 else 1
    name = f"network/{kind}_{width}/{form}/{batch}x3x{resolution}x{resolution}"
    return Case(
        name, partial(timed_vision, kind, form, width, resolution, batch), "vision networks"
    )


def _swept_classifier(d: Draw) -> Case:
    name, type = d.choice(tuple(ARCHITECTURES)), d.choice(("float32", "int8") * 3 + ("bfloat16",))
    width = d.choice((1, 0.35, 0.5, 0.75, 1.4)) if name in MOBILENETS else 1
    each_pixel = (width / 224) ** 2 * (8 if name.startswith("resnet") else 1)
    each_pixel *= 2 if type == "int8" else 1  # its reference runs up to three times
    resolution = d.choice([n for n in RESOLUTIONS if each_pixel * n**2 <= SWEEP_COST])
    batch = min(
        d.choice((1, 1, 1, 2, 3, 4, 8, 16, 32)), int(SWEEP_COST / each_pixel / resolution**2)
    )
    method = Method(precision=type) if type == "bfloat16" else DEFAULT_METHOD
    title = f"network/{name}_{width:g}/{type}/{batch}x3x{resolution}x{resolution}"
    make = partial(timed, name, type == "int8", width, resolution, batch, method)
    return Case(title, make, "networks")


def sweep(d: Draw) -> Case:
    kind = d.choice((_swept_classifier, _swept_text, _swept_vision))
    needs = {_swept_text: ["onnx"], _swept_vision: ["onnx", "onnxruntime"]}.get(kind, [])
    return kind(d) if all(map(find_spec, needs)) else _swept_classifier(d)


def _by_onnx_runtime(file: str | bytes, graph: Graph, inputs: Sequence[Array]) -> Expected:
    """With none of its rewrites, so that it computes what the file says."""
    from onnxruntime import GraphOptimizationLevel

    from ..bench.peers.libraries import onnx_session

    session = onnx_session(file, 1, graph_optimization_level=GraphOptimizationLevel.ORT_DISABLE_ALL)
    y = _joined(session.run(None, {p.name: x for p, x in zip(graph.inputs, inputs, strict=True)}))
    return y, FLOAT_ERROR * largest_finite(y)


def file_case(path: str, given: Given | None = None, method: Method = DEFAULT_METHOD) -> Case:
    def expected(graph: Graph, inputs: list[Array]) -> Expected:
        from .networks.writing import described

        model = described(onnx(), graph.inputs)
        try:
            y, tolerance = _expected(model, inputs)
        except NotImplementedError as error:  # as for operators outside ONNX's own domain
            if not find_spec("onnxruntime"):
                raise ImportError(f"checking {path!r} needs onnxruntime, since {error}") from None
            y, tolerance = _by_onnx_runtime(path, graph, inputs)
        if any(
            s.op == "DynamicQuantizeLinear" or s.attrs.get("accuracy_level") == 4
            for s in model.steps
        ):
            return y, DYNAMIC_ERROR * largest_finite(y)
        return y, tolerance

    @cache
    def prepared() -> tuple[Graph, list[Array], Callable[[], Expected]]:
        from ukern.networks.onnx.importer import read

        graph = read(path, DEFAULT_MAX_BYTES)
        inputs = inputs_for(graph.inputs, given or Given())
        return graph, inputs, cache(partial(expected, graph, inputs))

    def onnx() -> Any:
        from onnx import load

        return load(path, format="protobuf")

    name = f"network/{Path(path).name}"
    group = "networks" if method.precision == "float32" else f"networks, {method.precision}"
    return Case(name, lambda: _trial(*prepared(), onnx, method, path), group)


def draw_call(d: Draw, topic: str = "") -> Trial:
    method = any_method(d)
    if not topic and d.integer(0, 5) == 5:
        stack, image = draw_stack(d)
        exact = partial(_expected, stack, [image])
        return _trial(as_graph(stack), [image], exact, partial(_written, stack), method)

    from ukern.networks import onnx  # noqa: F401  it names the extra, if onnx is missing

    from .networks.drawing import draw_model

    proto, values, y, scale = draw_model(d, topic)
    x = d.place(values.astype(d.choice(("f4", "f4", "f8"))))
    model = ukern.load(proto, algorithm=method.algorithm, precision=method.precision)

    def reference() -> Expected:
        return y, (FLOAT_ERROR + BFLOAT16_ERROR * _rounds(model, [x], method)) * scale

    return Trial(model, (x,), {}, reference)
