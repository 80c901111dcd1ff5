"""Parses a file and reads its tensors, within the budget."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from ...core.arrays import UINT8, Array
from ...core.views import DType
from ..bounds import MAX_FILE_BYTES, MAX_NODES, Budget
from ..tensors import Port
from . import external, wire

OLDEST_OPSET = 7
# Those whose raw data is what NumPy holds.
PLAIN_TYPES = {
    TensorProto.DataType.Value(name)
    for name in ("FLOAT", "FLOAT16", "DOUBLE", "UINT8", "INT8", "INT32", "INT64")
}
EXTERNAL = TensorProto.EXTERNAL  # protobuf looks it up slowly
ONNX_ERRORS = onnx.checker.ValidationError, onnx.shape_inference.InferenceError


class Parsed(NamedTuple):
    model: onnx.ModelProto
    folder: external.Folder | None  # where its external data lies
    raw: dict[int, memoryview]  # the data that `model` lacks, by initializer's index


def parse(source: Any, budget: Budget) -> Parsed:
    path, what = None, "source"
    raw: dict[int, memoryview] = {}
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        what, size = repr(str(path)), path.stat().st_size
        if not path.is_file() or size > MAX_FILE_BYTES:
            raise ValueError(f"{what} is not an ONNX model, which is a plain file under 2 GiB")
        budget.check(what, [size])
        # Not mapped: a file rewritten meanwhile would be a crash. NumPy asks for huge pages.
        source = np.fromfile(path, UINT8).data
    if isinstance(source, bytes | bytearray | memoryview):
        skeleton, raw = wire.split(memoryview(source).cast("B"))
        try:
            source = onnx.load_model_from_string(skeleton)
        except DecodeError:
            raise ValueError(f"{what} is not an ONNX model, or is cut short or corrupt") from None
    if not isinstance(source, onnx.ModelProto):
        kind = type(source).__name__
        raise TypeError(f"source must be a path, bytes or a ModelProto, not {kind}")
    if not source.graph.output or not source.opset_import:
        raise ValueError(
            f"{what} is not an ONNX model, or is cut short: it lacks outputs or opsets"
        )
    if len(source.graph.node) > MAX_NODES:
        raise ValueError(f"{what} has {len(source.graph.node):,} nodes; the most is {MAX_NODES:,}")
    return Parsed(source, external.Folder(path.absolute()) if path else None, raw)


def domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opset(model: onnx.ModelProto) -> int:
    """The version of the standard operators. Without any import of them, none can be used."""
    newest = onnx.defs.onnx_opset_version()
    version: int = next((o.version for o in model.opset_import if not domain(o.domain)), newest)
    if not OLDEST_OPSET <= version <= newest:
        raise ValueError(
            f"the model has opset {version}; ukern reads {OLDEST_OPSET} to {newest}, "
            f"the newest that onnx {onnx.__version__} knows"
        )
    return version


@cache
def numpy_type(code: int) -> DType:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise ValueError(f"the element type {code} is unknown") from None


def port(value: onnx.ValueInfoProto) -> Port:
    if not value.type.HasField("tensor_type"):
        raise ValueError(f"{value.type.WhichOneof('value')} is not supported, only tensors")
    tensor = value.type.tensor_type
    shape = tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
        for d in tensor.shape.dim
    )
    dtype = numpy_type(tensor.elem_type)
    return Port(value.name, shape if tensor.HasField("shape") else None, dtype)


def array(
    tensor: TensorProto,
    folder: external.Folder | None,
    budget: Budget,
    raw: memoryview | None = None,
) -> Array:
    """With `raw`, it may be a view of the file's bytes."""
    what = f"the tensor {tensor.name!r}"
    dtype, shape = numpy_type(tensor.data_type), tensor.dims[:]
    size = budget.spend(what, shape, dtype.itemsize)
    try:
        if tensor.data_location == EXTERNAL:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            what += f" in the file {entries.get('location', '')!r}"
            if folder is None:
                raise ValueError("the model was not given by its path")
            raw = folder.read(entries, size)
        if tensor.data_type in PLAIN_TYPES and (raw is not None or tensor.HasField("raw_data")):
            return np.frombuffer(tensor.raw_data if raw is None else raw, dtype).reshape(shape)
        if raw is None:
            return numpy_helper.to_array(tensor)
        whole = TensorProto(dims=shape, data_type=tensor.data_type, raw_data=bytes(raw))
        return numpy_helper.to_array(whole)
    except (*ONNX_ERRORS, OSError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise ValueError(f"{what} cannot be read: {error}") from None
