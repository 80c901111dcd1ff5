"""A built-in encoder and decoder with seeded weights, spelled out as PyTorch's exporter spells them.

Every weight is a 4-bit value times its block's whole multiplier times its column's scale. So all
storages hold the same numbers, and the float network is the reference for the other two.
"""

from typing import Any, NamedTuple

import numpy as np

from ukern.core.arrays import FLOAT32, INT8, UINT8, Array
from ukern.networks.tensors import Port

from .writing import Writer

BLOCK, POSITIONS = 32, 2048
INT64 = np.dtype(np.int64)
LOWEST = float(np.finfo(FLOAT32).min)


class Sizes(NamedTuple):
    layers: int
    heads: int
    cached_heads: int  # of keys and values
    head_size: int
    hidden: int  # of the feed-forward layers
    vocabulary: int = 4096

    @property
    def width(self) -> int:
        return self.heads * self.head_size


# The layers of MiniLM-L6, and 4 of SmolLM2-135M's 30.
SIZES = {"encoder": Sizes(6, 12, 12, 32, 1536), "decoder": Sizes(4, 9, 3, 64, 1536)}


class Layers(Writer):
    def __init__(self, sizes: Sizes, storage: str) -> None:
        super().__init__(17)
        self.sizes, self.storage, self.rng = sizes, storage, np.random.default_rng(0)

    def seeded(self, *shape: int, mean: float = 0, spread: float = 1) -> Array:
        return self.rng.standard_normal(shape, FLOAT32) * spread + mean

    def dense(self, x: str, depth: int, columns: int, bias: bool = False) -> str:
        nibbles = self.rng.integers(-7, 8, (columns, depth // BLOCK, BLOCK), INT8)
        multipliers = self.rng.integers(1, 8, (columns, depth // BLOCK, 1), INT8)
        scales = self.seeded(columns, mean=1, spread=0.1) / (20 * depth**0.5)
        whole = (nibbles * multipliers).reshape(columns, depth).T
        if self.storage == "float32":
            y = self("MatMul", x, whole * scales)
        elif self.storage == "int8":
            stored, scale, zero = self.several(3, "DynamicQuantizeLinear", x)
            sums = self("MatMulInteger", stored, whole, zero, np.zeros(columns, INT8))
            y = self("Mul", self("Cast", sums, to=1), self("Mul", scale, scales))
        else:
            codes = (nibbles + 8).astype(UINT8)
            y = self(
                "MatMulNBits", x, codes[..., ::2] | codes[..., 1::2] << 4,
                multipliers[..., 0] * scales[:, None], domain="com.microsoft", K=depth, N=columns,
                bits=4, block_size=BLOCK, accuracy_level=4,
            )  # fmt: skip
        return self("Add", self.seeded(columns, spread=0.1), y) if bias else y

    def gain(self) -> Array:
        return self.seeded(self.sizes.width, mean=1, spread=0.1)

    def layer_norm(self, x: str) -> str:
        return self("LayerNormalization", x, self.gain(), self.seeded(self.sizes.width, spread=0.1))

    def rms_norm(self, x: str) -> str:
        mean = self("ReduceMean", self("Pow", x, 2.0), axes=[-1])
        inverse = self("Div", 1.0, self("Sqrt", self("Add", mean, 1e-5)))
        return self("Mul", self.gain(), self("Mul", x, inverse))

    def length(self, x: str) -> str:
        return self("Gather", self("Shape", x), 1)

    def heads(self, x: str, count: int, bias: bool = False) -> str:
        """A projection, as (batch, heads, length, head size)."""
        y = self.dense(x, self.sizes.width, count * self.sizes.head_size, bias)
        y = self("Reshape", y, [0, 0, count, self.sizes.head_size])
        return self("Transpose", y, perm=[0, 2, 1, 3])

    def rotated(self, x: str, cosines: str, sines: str) -> str:
        half = self.sizes.head_size // 2
        low, high = (self("Slice", x, [at], [at + half], [3]) for at in (0, half))
        turned = self("Concat", self("Neg", high), low, axis=-1)
        return self("Add", self("Mul", x, cosines), self("Mul", turned, sines))

    def repeated(self, x: str) -> str:
        """Each cached head, once for every head of queries in its group."""
        s = self.sizes
        copies = self("Expand", self("Unsqueeze", x, [2]), [1, 1, s.heads // s.cached_heads, 1, 1])
        return self("Reshape", copies, [0, s.heads, -1, s.head_size])

    def attention(self, q: str, k: str, v: str, mask: str, bias: bool = False) -> str:
        s = self.sizes
        scores = self("MatMul", q, self("Transpose", k, perm=[0, 1, 3, 2]))
        scores = self("Mul", scores, s.head_size**-0.5)
        odds = self("Softmax", self("Add", scores, mask) if mask else scores, axis=-1)
        y = self("Transpose", self("MatMul", odds, v), perm=[0, 2, 1, 3])
        return self.dense(self("Reshape", y, [0, 0, s.width]), s.width, s.width, bias)

    def feed_forward(self, x: str) -> str:
        s = self.sizes
        y = self.dense(x, s.width, s.hidden, True)
        y = self("Mul", y, self("Add", self("Erf", self("Div", y, 2**0.5)), 1.0))
        return self.dense(self("Mul", y, 0.5), s.hidden, s.width, True)


def _encoder(w: Layers) -> tuple[list[Port], list[Port]]:
    """As BERT is."""
    s = w.sizes
    positions = w("Range", 0, w.length("input_ids"), 1)
    x = w("Gather", w.seeded(s.vocabulary, s.width), "input_ids")
    x = w.layer_norm(w("Add", x, w("Gather", w.seeded(POSITIONS, s.width), positions)))
    kept = w("Cast", w("Unsqueeze", "attention_mask", [1, 2]), to=1)
    mask = w("Mul", w("Sub", 1.0, kept), LOWEST)
    for _ in range(s.layers):
        q, k, v = (w.heads(x, s.heads, True) for _ in range(3))
        x = w.layer_norm(w("Add", w.attention(q, k, v, mask, True), x))
        x = w.layer_norm(w("Add", w.feed_forward(x), x))
    w("Identity", x, output="last_hidden_state")
    inputs = [Port(name, ("batch", "length"), INT64) for name in ("input_ids", "attention_mask")]
    return inputs, [Port("last_hidden_state", ("batch", "length", s.width), FLOAT32)]


def _decoder(w: Layers) -> tuple[list[Port], list[Port]]:
    """As Llama is, with optimum's names."""
    s = w.sizes
    inputs = [Port(name, ("batch", "length"), INT64) for name in ("input_ids", "position_ids")]
    inputs.insert(1, Port("attention_mask", ("batch", "total"), INT64))
    outputs = [Port("logits", ("batch", "length", s.vocabulary), FLOAT32)]

    def cached(name: str, x: str) -> str:
        past, present = f"past_key_values.{name}", f"present.{name}"
        inputs.append(Port(past, ("batch", s.cached_heads, "past", s.head_size), FLOAT32))
        outputs.append(Port(present, ("batch", s.cached_heads, "total", s.head_size), FLOAT32))
        return w.repeated(w("Concat", past, x, output=present, axis=2))

    rates = np.tile(1e4 ** -np.linspace(0, 1, s.head_size // 2, False), 2).astype(FLOAT32)
    positions = w("Unsqueeze", "position_ids", [1, 3])
    angles = w("Mul", w("Cast", positions, to=1), rates)
    turns = w("Cos", angles), w("Sin", angles)
    earlier = w("LessOrEqual", w("Range", 0, w.length("attention_mask"), 1), positions)
    kept = w("Greater", w("Unsqueeze", "attention_mask", [1, 2]), 0)
    mask = w("Where", w("And", earlier, kept), 0.0, LOWEST)
    x = w("Gather", w.seeded(s.vocabulary, s.width), "input_ids")
    for layer in range(s.layers):
        y = w.rms_norm(x)
        q = w.rotated(w.heads(y, s.heads), *turns)
        k = cached(f"{layer}.key", w.rotated(w.heads(y, s.cached_heads), *turns))
        v = cached(f"{layer}.value", w.heads(y, s.cached_heads))
        x = w("Add", x, w.attention(q, k, v, mask))
        y = w.rms_norm(x)
        gate, up = (w.dense(y, s.width, s.hidden) for _ in range(2))
        y = w("Mul", w("Mul", gate, w("Sigmoid", gate)), up)
        x = w("Add", x, w.dense(y, s.hidden, s.width))
    w("Identity", w.dense(w.rms_norm(x), s.width, s.vocabulary), output="logits")
    return inputs, outputs


def transformer(kind: str, storage: str = "float32", sizes: Sizes | None = None) -> Any:
    """A ModelProto with a free batch and length. Its storage is "float32", "int8" or "4bit"."""
    w = Layers(sizes or SIZES[kind], storage)
    return w.model(*{"encoder": _encoder, "decoder": _decoder}[kind](w))
