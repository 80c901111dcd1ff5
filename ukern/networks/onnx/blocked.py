"""A MatMul with a DequantizeLinear by blocks of K is the standard's way to say MatMulNBits."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import onnx
from onnx import helper

from ...core.arrays import FLOAT32, Array
from ...core.views import ceil_div
from ...steps.products.codes import BLOCK_UNIT
from ..operators.blockwise import CODE_TYPES, as_codes, unsigned
from ..scope import Scope
from ..tensors import computed

_Weights = tuple[dict[str, int], list[Array]]  # the attributes and the constants of a MatMulNBits


def _is(node: onnx.NodeProto, type: str, inputs: Collection[int]) -> bool:
    known = node.op_type == type and node.domain in ("", "ai.onnx")
    return known and len(node.input) in inputs and len(node.output) == 1


def _weights(node: onnx.NodeProto, s: Scope) -> _Weights | None:
    attrs = {attribute.name: attribute.i for attribute in node.attribute}
    block, axis = attrs.pop("block_size", 0), attrs.pop("axis", 1)
    if block <= 0 or block % BLOCK_UNIT or axis not in (0, -2) or any(attrs.values()):
        return None
    arrays = [s.constants.get(name) for name in node.input if name]
    if len(arrays) < 2 or not all(type(x) is np.ndarray and x.ndim == 2 for x in arrays):
        return None
    values, scales, *zeros = map(np.asarray, arrays)
    (k, n), bits = values.shape, CODE_TYPES.get(values.dtype.name)
    if not bits or not values.size or computed(scales.dtype) != FLOAT32:
        return None
    if any(x.shape != (ceil_div(k, block), n) for x in (scales, *zeros)):
        return None
    if zeros and zeros[0].dtype != values.dtype:
        return None
    s.budget.spend(f"the codes of {node.output[0]!r}", values.shape)
    points = unsigned(zeros[0] if zeros else np.zeros(scales.shape, values.dtype))
    codes = as_codes(unsigned(values).T, bits, block)
    sizes = {"K": k, "N": n, "bits": bits, "block_size": codes.shape[2] * 8 // bits}
    return sizes, [codes, scales.T, points.T.astype(FLOAT32)]


def as_block_products(
    nodes: Sequence[onnx.NodeProto], s: Scope, taken: Collection[str]
) -> Iterator[onnx.NodeProto]:
    """Adds the constants that the new nodes read. A DequantizeLinear is left for any other readers."""
    sources = {node.output[0]: node for node in nodes if _is(node, "DequantizeLinear", (2, 3))}
    made: dict[str, tuple[dict[str, int], list[str]] | None] = {}
    for node in nodes:
        name = node.input[1] if sources and _is(node, "MatMul", (2,)) else ""
        if name in sources and name not in made:
            names = [f"{name}/{part}" for part in ("codes", "scales", "zeros")]
            found = None if any(n in taken for n in names) else _weights(sources[name], s)
            made[name] = found and (found[0], names)
            s.constants.update(zip(names, found[1], strict=True) if found else ())
        if not (product := made.get(name)):
            yield node
            continue
        fused = helper.make_node(
            "MatMulNBits",
            [node.input[0], *product[1]],
            node.output,
            node.name,
            None,
            "com.microsoft",
        )
        fused.attribute.extend(helper.make_attribute(*item) for item in product[0].items())
        yield fused
