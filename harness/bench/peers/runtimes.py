"""Loads an ONNX file into each runtime, as a function from inputs by name to outputs by name."""

from collections.abc import Callable, Mapping
from typing import Any

import ukern
from ukern.core.arrays import Array
from ukern.core.views import Shape

from ...operators.networks.text import Feeds, Run
from . import installed
from .libraries import onnx_session, openvino_request

Shapes = Mapping[str, Shape]


def _ukern(path: str, threads: int, fixed: Shapes) -> Run:
    return ukern.load(path, threads=threads).run


def _source(path: str, fixed: Shapes) -> str | bytes:
    if not fixed:
        return path
    from onnx import load

    return with_sizes(load(path, format="protobuf"), fixed)


def with_sizes(proto: Any, shapes: Shapes) -> bytes:
    """The model with its inputs' sizes written in, which lets a peer optimise most."""
    for value in proto.graph.input:
        if value.name in shapes:
            sizes = value.type.tensor_type.shape.dim
            del sizes[:]
            for n in shapes[value.name]:
                sizes.add(dim_value=n)
    return bytes(proto.SerializeToString())


def _onnx_runtime(path: str, threads: int, fixed: Shapes) -> Run:
    session = onnx_session(_source(path, fixed), threads)
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def _openvino(path: str, threads: int, fixed: Shapes) -> Run:
    request = openvino_request(_source(path, fixed), threads, "f32")
    names = [output.any_name for output in request.model_outputs]

    def run(feeds: Feeds) -> dict[str, Array]:
        return dict(zip(names, request.infer(feeds, share_inputs=True).to_tuple(), strict=True))

    return run


# Each takes the file, the threads, and the shapes to fix its inputs at, if any.
Loader = Callable[[str, int, Shapes], Run]
LOADERS: dict[str, Loader] = {"ukern": _ukern, "ONNX Runtime": _onnx_runtime, "OpenVINO": _openvino}


def loaders() -> dict[str, Loader]:
    return {name: load for name, load in LOADERS.items() if name in ("ukern", *installed())}
