"""Evaluates what depends only on constants and shapes, with onnx's reference implementations."""

from collections.abc import Sequence
from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.arrays import Array
from ...core.views import Shape
from ..bounds import Budget
from .file import port

# Those whose time is in proportion to their inputs and results, so that the budget bounds it too;
# and the products, which are quick for their size.
FOLDED = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Concat ConstantOfShape Cos CumSum Div Equal
    Exp Expand EyeLike Flatten Floor Gather GatherElements Gemm Greater GreaterOrEqual HardSigmoid
    HardSwish Identity IsInf IsNaN Less LessOrEqual Log MatMul Max Mean Min Mod Mul Neg Not Or Pad
    Pow Range Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Round ScatterND Shape Sigmoid Sign Sin Size Slice Softmax Split Sqrt
    Squeeze Sub Sum Tanh Tile Transpose Trilu Unsqueeze Where Xor""".split()  # noqa: SIM905
)
SMALL = 64  # elements; shape inference needs the values only of such tensors, which may be shapes


def measure(op: str, start: int, end: int | None, shape: Shape) -> Array:
    """Shape and Size."""
    return np.array(prod(shape) if op == "Size" else shape[start:end], np.int64)


def evaluate(
    node_bytes: bytes, opset: int, index: int, values: Sequence[Array], budget: Budget
) -> Array:
    """One output of a node, from the values of the inputs that it names."""
    from onnx.reference import ReferenceEvaluator  # slow to import, and most files never need it

    node = onnx.NodeProto.FromString(node_bytes)
    node.domain = ""
    inputs = dict(zip(filter(None, node.input), values, strict=True))
    wanted = node.output[index]
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in inputs.items()
    }
    data = {name: numpy_helper.from_array(a) for name, a in inputs.items() if a.size <= SMALL}
    try:
        schema = onnx.defs.get_schema(node.op_type, opset)
        opsets = [helper.make_opsetid("", opset)]
        inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        result = port(helper.make_value_info(wanted, inferred[wanted]))
    except Exception as error:
        raise ValueError(f"it cannot be evaluated: {error}") from None
    shape = [n for n in result.shape or () if isinstance(n, int)]
    if result.shape is None or len(shape) < len(result.shape):
        raise ValueError("the size of its result cannot be told before it is evaluated")
    budget.spend(f"the result of {node.name or wanted!r}", shape, result.dtype.itemsize)
    # As a graph, since a bare node would be run by the newest opset.
    *fed, given = map(helper.make_empty_tensor_value_info, [*inputs, wanted])
    try:
        evaluator = ReferenceEvaluator(
            helper.make_graph([node], "", fed, [given]), opsets={"": opset}
        )
        with np.errstate(all="ignore"):
            return np.asarray(evaluator.run(None, inputs)[0], result.dtype)  # type: ignore[index]
    except Exception as error:  # its operators raise whatever NumPy does
        raise ValueError(f"it cannot be evaluated: {error}") from None
