"""Dense layers whose weights are codes with a scale for each block of K, as MatMulNBits has them."""

from functools import partial

import numpy as np

from ...core.arrays import FLOAT32, UINT8, Array
from ...core.builder import Builder
from ...core.views import DType, Shape, View, ceil_div
from ...steps.epilogue import Epilogue
from ...steps.layers import Algorithm, Image, Layer
from ...steps.products.blockwise import Rounding, multiply_blocks, round_rows
from ...steps.products.codes import BITS, BLOCK_UNIT, BlockLayout, Codes, split_nibbles
from ..nodes import ROWS, Node, Operator
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator
from .conversions import as_tensor

INT8_ACCURACY = 4  # the `accuracy_level` that lets activations be rounded to int8


class _OnRows(Operator):
    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return ranks[0]

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(result) > 1


def _check_depth(x: Shape, k: int) -> None:
    if x[-1:] != (k,):
        raise ValueError(f"its weights are for rows of {k} values")


class RoundRows(_OnRows):
    """Gives the bytes that a rounded BlockDense reads."""

    rounding: Rounding

    def infer(self, x: Shape) -> Shape:
        _check_depth(x, self.rounding.k)
        return *x[:-1], self.rounding.row_bytes

    def lower(self, site: Site, x: View) -> None:
        round_rows(site.b, self.rounding, x, site.make())


def _lower(layout: BlockLayout, b: Builder, layer: Layer, x: View, y: View) -> None:
    assert layer.weights
    multiply_blocks(b, x, layout, layer.weights, y, layer.epilogue)


class BlockDense(_OnRows):
    layout: BlockLayout
    weights: Codes | Array  # the latter once they are packed
    bias: Array | None = None
    may_round: bool = False  # the file allows it
    rounded: bool = False  # its input comes from RoundRows
    takes = ROWS

    def infer(self, x: Shape) -> Shape:
        if not self.rounded:
            _check_depth(x, self.layout.k)
        return *x[:-1], self.layout.n

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        assert not isinstance(self.weights, Codes), "the graph is packed"
        lower = partial(_lower, self.layout)
        algorithm = Algorithm("blockwise", lambda *_: 0, lower, is_product=True, tiles=False)
        return Layer(
            algorithm, image, (1, 1, self.layout.n), FLOAT32, label=node.label,
            weights=b.shared(self.weights),
            epilogue=Epilogue(None if self.bias is None else b.shared(self.bias)),
        )  # fmt: skip


def _table(s: Scope, name: Name, role: str, dtype: DType, shape: Shape) -> Array:
    """A constant that has these elements, whether or not the file has flattened it."""
    value = s.constant(name, role)
    if value.dtype != dtype:
        raise ValueError(f"its {role} must be {dtype}, not {value.dtype}")
    if value.size != np.prod(shape, dtype=object):
        raise ValueError(f"its {role} must have the shape {shape}, not {value.shape}")
    return value.reshape(shape)


def _zero_points(s: Scope, name: Name, bits: int, n: int, blocks: int) -> Array:
    """One for each block, in a byte wherever all fit one."""
    if s.dtype(name) == UINT8:
        zeros = _table(s, name, "zero points", UINT8, (n, ceil_div(blocks * bits, 8)))
        return split_nibbles(zeros)[:, :blocks] if bits == 4 else zeros
    zeros = _table(s, name, "zero points", FLOAT32, (n, blocks))
    return whole if np.array_equal(whole := zeros.astype(UINT8), zeros) else zeros


class MatMulNBits(OnnxOperator, reads="com.microsoft.MatMulNBits"):
    K: int = 0
    N: int = 0
    bits: int = 4
    block_size: int = 0
    accuracy_level: int = 0
    limits = "constant weights of 4 or 8 bits, in the order of K"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op = cls.parse(o)
        k, n, bits, block = op.K, op.N, op.bits, op.block_size
        if not all(type(value) is int and value > 0 for value in (k, n, bits, block)):
            raise ValueError("K, N, bits and block_size must be positive integers")
        if bits not in BITS:
            raise ValueError(f"bits={bits} is not supported")
        if block % BLOCK_UNIT:
            raise ValueError(f"block_size={block} is not a multiple of {BLOCK_UNIT}")
        x, blocks = as_tensor(s, o, o.input(0)), ceil_div(k, block)
        codes = _table(s, o.input(1), "weights", UINT8, (n, blocks, block * bits // 8))
        scales = _table(s, o.input(2), "scales", FLOAT32, (n, blocks))
        zeros = _zero_points(s, o.input(3), bits, n, blocks) if o.input(3) else None
        if o.input(4):
            groups = s.constant(o.input(4), "g_idx").ravel()[:k]
            if not np.array_equal(groups, np.arange(k) // block):
                raise ValueError("a g_idx that reorders the blocks is not supported")
        bias = _table(s, o.input(5), "bias", FLOAT32, (n,)).copy() if o.input(5) else None
        weights = Codes(k, bits, codes, scales, zeros)
        s.budget.spend(f"the packed weights of {o.label!r}", [weights.layout.nbytes])
        layer = BlockDense(weights.layout, weights, bias, op.accuracy_level == INT8_ACCURACY)
        return s.add(o, layer, x)
