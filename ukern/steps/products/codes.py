"""Block weights: codes of 4 or 8 bits, with a scale and a zero point for each block of K."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FLOAT32, UINT8, Allocate, Array, aligned_empty
from ...core.views import ceil_div

BITS = (4, 8)
BLOCK_UNIT = 16  # a block is a multiple of so many values
PANEL = 16  # columns; templates/blockwise.c.j2 has the layout, which is the same on every ISA
WORD = np.dtype(np.uint32)
VALUES_AT_ONCE = 1 << 16  # that are quantised, so that the temporaries stay in cache


def split_nibbles(pairs: Array) -> Array:
    """Two values from each byte along the last axis, the low nibble first."""
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])


def joined_nibbles(values: Array) -> Array:
    pairs: Array = values[..., ::2] | values[..., 1::2] << 4
    return pairs


class Codes(NamedTuple):
    """N rows of K weights, each (code - zero) * scale. They lie as ONNX Runtime's MatMulNBits has them."""

    k: int
    bits: int
    codes: Array  # uint8 (N, blocks, a block's bytes); the last block is padded
    scales: Array  # float32 (N, blocks)
    zeros: Array | None  # the same in uint8 or float32; None for 2 ** (bits - 1)

    @property
    def layout(self) -> "BlockLayout":
        zero_size = 0 if self.zeros is None else self.zeros.itemsize
        block = self.codes.shape[2] * 8 // self.bits
        return BlockLayout(len(self.codes), self.k, self.bits, block, zero_size)

    def real(self) -> Array:
        """The weights, as float32 (N, K)."""
        values = (split_nibbles(self.codes) if self.bits == 4 else self.codes).astype(FLOAT32)
        values -= 2 ** (self.bits - 1) if self.zeros is None else self.zeros[..., None]
        values *= self.scales[..., None]
        return values.reshape(len(values), values.shape[1] * values.shape[2])[:, : self.k]


class BlockLayout(NamedTuple):
    """The panels of codes and scales, and then those of the zero points."""

    n: int
    k: int
    bits: int
    block: int
    zero_size: int  # 0 without zero points

    @property
    def run(self) -> int:
        """The values of K that are summed before they are scaled, and that are rounded together."""
        return 16 if self.block % 32 else 32

    @property
    def _shape(self) -> tuple[int, int, int, int]:
        """In words."""
        rows = self.block * self.bits // 32 + 1
        return ceil_div(self.n, PANEL), ceil_div(self.k, self.block), rows, PANEL

    @property
    def panel_bytes(self) -> int:
        _, blocks, rows, columns = self._shape
        return blocks * rows * columns * WORD.itemsize

    @property
    def zeros_panel_bytes(self) -> int:
        return self._shape[1] * PANEL * self.zero_size

    @property
    def zeros_offset(self) -> int:
        return self._shape[0] * self.panel_bytes

    @property
    def nbytes(self) -> int:
        return self._shape[0] * (self.panel_bytes + self.zeros_panel_bytes)

    def _parts(self, data: Array) -> list[Array]:
        """The codes, the scales and any zero points, each as (panels, 16 columns, blocks, ...)."""
        words = data[: self.zeros_offset].view(WORD).reshape(self._shape)
        parts = [words[:, :, :-1], words[:, :, -1].view(FLOAT32)]
        if self.zero_size:
            zeros = data[self.zeros_offset :].view(UINT8 if self.zero_size == 1 else FLOAT32)
            parts.append(zeros.reshape(parts[1].shape))
        return [np.moveaxis(part, -1, 1) for part in parts]

    def pack(self, weights: Codes, data: Array) -> None:
        whole, rest = divmod(self.n, PANEL)
        plain = np.ascontiguousarray(weights.codes).view(WORD), weights.scales, weights.zeros
        for part, rows in zip(self._parts(data), plain, strict=False):
            assert rows is not None
            part[:whole] = rows[: whole * PANEL].reshape(part[:whole].shape)
            if rest:
                part[whole, :rest], part[whole, rest:] = rows[whole * PANEL :], 0

    def unpack(self, data: Array) -> Codes:
        words, scales, *zeros = (
            np.ascontiguousarray(part).reshape(len(part) * PANEL, *part.shape[2:])[: self.n]
            for part in self._parts(data)
        )
        return Codes(self.k, self.bits, words.view(UINT8), scales, zeros[0] if zeros else None)


def packed_codes(matrices: list[Codes], allocate: Allocate = aligned_empty) -> Array:
    """One row of bytes for each of these, which have one layout."""
    data = allocate((len(matrices), matrices[0].layout.nbytes if matrices else 0), UINT8)
    for weights, row in zip(matrices, data, strict=True):
        weights.layout.pack(weights, row)
    data.flags.writeable = False
    return data


def quantised(rows: Array, bits: int, block: int) -> Codes:
    """Spreads the codes evenly over each block's range, in which zero is exact. The floats are finite."""
    (n, k), top = rows.shape, 2**bits - 1
    blocks = ceil_div(k, block)
    codes = np.empty((n, blocks, block * bits // 8), UINT8)
    scales, zeros = np.empty((n, blocks), FLOAT32), np.empty((n, blocks), UINT8)
    step = ceil_div(VALUES_AT_ONCE, max(k, 1))
    for at in range(0, n, step):
        part = slice(at, at + step)
        padded = np.zeros((len(codes[part]), blocks * block), FLOAT32)
        padded[:, :k] = rows[part]
        # With the block as the first axis, NumPy reduces whole rows at once.
        values = np.moveaxis(padded.reshape(len(padded), blocks, block), 2, 0).copy()
        low, high = values.min(0, initial=0), values.max(0, initial=0)
        scale = np.maximum(high / top - low / top, np.finfo(FLOAT32).smallest_normal)
        scales[part], zeros[part] = scale, np.rint(-low / scale)
        whole = np.clip(np.rint(values / scale) + zeros[part], 0, top).astype(UINT8)
        whole = np.moveaxis(whole, 0, 2)
        codes[part] = joined_nibbles(whole) if bits == 4 else whole
    return Codes(k, bits, codes, scales, zeros)
