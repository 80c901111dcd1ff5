"""MatMulNBits, with any blocks and zero points."""

from typing import Any

import numpy as np

from ukern.core.arrays import UINT8, Array
from ukern.steps.products.codes import Codes, joined_nibbles

from ....families.blockwise import draw_codes
from ..drawing import Drawing, Value
from ..writing import Writer


def matmul_nbits(w: Writer, x: str, weights: Codes, bias: Any = None, **attrs: Any) -> str:
    """Writes the node."""
    n, k, bits, block, zero_size = weights.layout
    zeros = weights.zeros
    if zeros is not None and bits == 4 and zero_size == 1:
        zeros = joined_nibbles(np.pad(zeros, ((0, 0), (0, zeros.shape[1] % 2))))
    inputs: list[Any] = [weights.codes, weights.scales, "" if zeros is None else zeros]
    inputs += [] if bias is None else ["", bias]
    attrs |= {"K": k, "N": n, "bits": bits, "block_size": block}
    return w("MatMulNBits", x, *inputs, domain="com.microsoft", **attrs)


def product(g: Drawing, x: Value) -> str:
    d, k, n = g.d, x.shape[-1], g.d.around(8)
    weights = draw_codes(d, k, n, bits := d.choice((4, 8)), d.choice((16, 32, 64)))
    weights = weights._replace(scales=weights.scales / np.float32(2**bits * k**0.5))
    bias = g.floats(n) if d.flag() else None
    return matmul_nbits(g.w, x.name, weights, bias, accuracy_level=d.integer(0, 3))


def _fields(packed: Array, rows: int, bits: int) -> Array:
    """The numbers of so many bits in each row of bytes, lowest first."""
    digits = np.unpackbits(packed.reshape(rows, -1), axis=1, bitorder="little")
    return np.asarray(digits.reshape(rows, -1, bits) @ 2 ** np.arange(bits))


def _product(
    attrs: dict[str, Any], a: Array, b: Array, scales: Array, zeros: Any = None, groups: Any = None,
    bias: Any = 0,
) -> Array:  # fmt: skip
    n, bits, blocks = attrs["N"], attrs["bits"], np.arange(attrs["K"]) // attrs["block_size"]
    if zeros is None:
        zeros = np.full(scales.shape, 2 ** (bits - 1))
    zeros = _fields(zeros, n, bits) if zeros.dtype == UINT8 else zeros.reshape(n, -1)
    centred = _fields(b, n, bits)[:, : len(blocks)] - zeros[:, blocks]
    return np.asarray(a @ (centred * scales.reshape(n, -1)[:, blocks]).T + bias, a.dtype)


DRAWS = (product,)
FORMULAS = {"MatMulNBits": _product}
