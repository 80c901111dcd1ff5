"""Dense layers and tables whose weights are codes, with a scale for each block of a row."""

from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np

from ...core.arrays import FLOAT32, INT32, INT64, UINT8, Array
from ...core.builder import Builder
from ...core.views import DType, Shape, View, ceil_div, round_up
from ...steps.epilogue import Epilogue
from ...steps.layers import Algorithm, Image, Layer
from ...steps.products.blockwise import Rounding, multiply_blocks, round_rows
from ...steps.products.codes import (
    BITS,
    BLOCK_UNIT,
    BlockLayout,
    Codes,
    joined_nibbles,
    split_nibbles,
)
from ..nodes import ROWS, Known, Node, Operator
from ..placement import Site
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator, spell
from .conversions import as_tensor
from .indexing import Gather
from .mapped import cast
from .slices import sliced
from .views import Reshaped

INT8_ACCURACY = 4  # the `accuracy_level` that lets activations be rounded to int8
CODE_TYPES = {"int4": 4, "uint4": 4, "int8": 8, "uint8": 8}  # with their bits
NIBBLES = split_nibbles(np.arange(256, dtype=UINT8)[:, None]).astype(FLOAT32)  # of each byte


def unsigned(values: Array) -> Array:
    """One of those types as uint8 from 0 up. Values and zero points move alike."""
    bits = CODE_TYPES[values.dtype.name]
    sign = 2 ** (bits - 1) if values.dtype.name.startswith("int") else 0
    return np.asarray((values.view(UINT8) & (2**bits - 1)) ^ sign)


def as_codes(rows: Array, bits: int, block: int) -> Array:
    """(N, K) values in whole blocks, as Codes has them."""
    n, k = rows.shape
    block = min(block, round_up(k, BLOCK_UNIT))  # the rest would be padding
    padded = np.pad(rows, ((0, 0), (0, -k % block))).reshape(n, -1, block)
    return joined_nibbles(padded) if bits == 4 else padded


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
    source: Hashable  # the same for layers whose weights are tied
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


def distinct_layers(nodes: Iterable[Node]) -> dict[Hashable, BlockDense]:
    """One for each set of block weights, by its source."""
    return {node.op.source: node.op for node in nodes if isinstance(node.op, BlockDense)}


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
        o.expect("weight_prepacked", 0)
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
        if (source := (weights.layout, o.inputs[1:4])) not in s.weights:
            s.budget.spend(f"the packed weights of {o.label!r}", [weights.layout.nbytes])
            s.weights.add(source)
        may_round = op.accuracy_level == INT8_ACCURACY
        return s.add(o, BlockDense(weights.layout, weights, source, bias, may_round), x)


class JoinBlocks(Operator):
    """From (..., blocks, bytes, values in a byte) to rows, without their padding."""

    length: int

    def specialise(self, node: Node, known: Known) -> list[Node]:
        *outer, blocks, size, each = known.shapes[node.inputs[0]]
        shape = *outer, blocks * size * each
        joined = node.part("joined", Reshaped(shape), *node.inputs)
        cut = sliced(shape, {len(outer): (0, self.length, 1)})
        return [joined, node.becomes(cut, joined.output)]


class GatherBlockQuantized(OnnxOperator, reads="com.microsoft.GatherBlockQuantized"):
    """Picks codes, scales and zero points, and decodes only those."""

    bits: int = 4
    block_size: int = 128
    gather_axis: int = 0
    quantize_axis: int = 1
    limits = "rows of a constant matrix of 4 or 8-bit integers, with its blocks along them"
    sets_type = True

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, indices = cls.parse(o), s.operand(o.input(1), INT64, INT32)
        k, bits, codes, scales, zeros = op.weights(s, o)

        def picked(table: Array) -> Name:
            return s.add(o, Gather(), s.new_constant(table), indices, dtype=table.dtype)

        if bits == 4:
            y = s.add(o, Gather(), s.new_constant(NIBBLES), cast(s, o, picked(codes), INT32))
        else:
            y = cast(s, o, picked(codes[..., None]), FLOAT32)
        if zeros is None:
            zero = s.new_constant(2 ** (bits - 1), FLOAT32)
        else:
            zero = cast(s, o, picked(zeros[..., None, None]), FLOAT32)
        y = spell(s, o, "Mul", spell(s, o, "Sub", y, zero), picked(scales[..., None, None]))
        s.narrow_like([y := s.add(o, JoinBlocks(k), y)], [o.input(2)])
        return y

    def weights(self, s: Scope, o: Operation) -> Codes:
        data, block, zeros = s.constant(o.input(0), "data"), self.block_size, None
        in_bytes = (
            data.dtype == UINT8
        )  # as for MatMulNBits; other types have one value in each element
        if data.dtype.name not in CODE_TYPES:
            raise ValueError(f"the type {data.dtype} is not supported")
        if (bits := self.bits if in_bytes else CODE_TYPES[data.dtype.name]) not in BITS:
            raise ValueError(f"bits={bits} is not supported")
        if data.ndim != 2 or self.gather_axis not in (0, -2) or self.quantize_axis not in (1, -1):
            raise ValueError("it must pick rows of a matrix, with the blocks along them")
        if block < 1 or block % BLOCK_UNIT or not data.size:
            raise ValueError(f"it needs data, in blocks that are a multiple of {BLOCK_UNIT}")
        values = split_nibbles(data) if in_bytes and bits == 4 else unsigned(data)
        (n, k), blocks = values.shape, ceil_div(values.shape[1], block)
        if o.input(3) and in_bytes:
            zeros = _zero_points(s, o.input(3), bits, n, blocks)
        elif o.input(3):
            zeros = unsigned(_table(s, o.input(3), "zero points", data.dtype, (n, blocks)))
        elif data.dtype.name == "uint4":
            zeros = np.zeros((n, blocks), UINT8)
        scales = _table(s, o.input(2), "scales", FLOAT32, (n, blocks))
        codes = as_codes(values, bits, block)
        s.budget.spend(f"the table of {o.label!r}", codes.shape)
        return Codes(k, bits, codes, scales, zeros)
