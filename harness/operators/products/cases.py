"""The products that the benchmark times."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import ukern
from ukern import FixedPoint, Quant
from ukern.core.views import Shape

from ...bfloat16 import BF16
from ...draws import Draw
from ...memory import random_array
from ...trial import Case, Trial
from ..activations import SWEPT
from .references import trial

# (M, K, N). In these the weights are the left side.
LEFT_SHAPES = (
    (256, 256, 1), (1536, 256, 1), (256, 1536, 1), (29792, 256, 1),
    (128, 128, 3136), (256, 256, 784), (512, 512, 196), (1024, 1024, 49),
)  # fmt: skip
SHAPES = (
    *((m, k, n) for m in (7, 15) for k, n in ((384, 384), (384, 1536), (1536, 384))),
    *((m, k, n) for m in (1, 2, 3, 4, 8, 10, 15) for k, n in ((256, 256), (256, 1536), (1536, 256))),
    (1, 256, 29792), (1, 128, 1536), (1, 128, 44678), *LEFT_SHAPES,
)  # fmt: skip
SMALL_SIDES = (4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 28, 32)
# (batch, M, K, N)
TURNED_BATCHES = tuple((16, m, 128, n) for m in (32, 128) for n in (49, 961, 3969))
BATCHES = (
    (1, 30000, 256, 1), (1, 128, 256, 128), *((count, 128, 128, 49) for count in (2, 3, 4)),
    *TURNED_BATCHES, (16, 49, 128, 128),
)  # fmt: skip


class Form(NamedTuple):
    """All of a product but its shape."""

    types: tuple[Any, Any, Any]  # of a, b and the result
    quants: Any = None
    packed: str = ""  # which side
    turned: str = ""  # those of a, b and c that are column-major
    may_round: bool = False
    activation: str | None = None  # it follows a bias, as in a layer

    def on_the_left(self) -> "Form":
        quants = self.quants and (self.quants[1], self.quants[0], self.quants[2])
        types = self.types[1], self.types[0], self.types[2]
        return Form(types, quants, "left", may_round=self.may_round)


def _scaled(b_zero: int) -> tuple[Quant, ...]:
    return Quant(0.02, 127), Quant(0.01, b_zero), Quant(0.5, 128)


F32, F16 = ("f4", "f4", "f4"), ("f4", "f2", "f4")
ALL_BF16 = Form((BF16, BF16, BF16))
U8_TO_INT32 = Form(("u1", "u1", "i4"), (128, 128, None))
GEMMLOWP = Form(("u1", "u1", "u1"), (128, 128, FixedPoint(1234567890, 16, 128)), turned="bc")
FORMS = {
    "f32": Form(F32),
    "f32_packed": Form(F32, packed="right"),
    "f16_packed": Form(F16, packed="right"),
    "bf16_packed": ALL_BF16._replace(packed="right"),
    "u8u8_packed": Form(("u1", "u1", "u1"), _scaled(131), "right"),
    "u8s8_packed": Form(("u1", "i1", "u1"), _scaled(0), "right"),
    "s8s8": Form(("i1", "i1", "i4"), (0, 0, None)),
    "gemmlowp_u8": GEMMLOWP,
    "gemmlowp_s32": U8_TO_INT32._replace(turned="bc"),
}


def timed(form: Form, shape: Shape, shared_b: bool = False) -> Trial:
    *batch, m, k, n = shape
    arrays: list[Any] = []
    matrices = zip("abc", form.types, ((m, k), (k, n), (m, n)), strict=True)
    for seed, (name, dtype, sides) in enumerate(matrices):
        outer = () if shared_b and name == "b" else batch
        turned = name in form.turned
        array = random_array((*outer, *sides[:: -1 if turned else 1]), dtype, seed)
        arrays.append(array.mT if turned else array)
    if form.packed:
        side = form.packed == "right"
        arrays[side] = ukern.pack(arrays[side], form.packed)
    a, b, out = arrays
    bias = random_array((n,), out.dtype, 3) if form.activation else None
    return trial(a, b, out, form.quants, bias, None, form.may_round, form.activation)


def case(form: Form, shape: Shape, group: str, shared_b: bool = False) -> Case:
    group = f"{'qmatmul' if form.quants else 'matmul'}/{group}"
    name = f"{group}/{'x'.join(map(str, shape))}"
    return Case(name, partial(timed, form, shape, shared_b), group)


def standard() -> Iterator[Case]:
    for name, form in FORMS.items():
        yield from (case(form, shape, name) for shape in SHAPES)
        if form.packed:
            yield from (case(form.on_the_left(), shape, f"{name}_left") for shape in LEFT_SHAPES)
    for name, form in ("f32", Form(F32)), ("u8", U8_TO_INT32):
        yield from (case(form, shape, f"{name}_batched") for shape in BATCHES)
    for name, form in ("f32", Form(F32)), ("f16", Form(F16)), ("u8", U8_TO_INT32):
        turned = form._replace(turned="b")
        yield from (case(turned, shape, f"{name}_transposed") for shape in TURNED_BATCHES)
    for name, form in ("f16", Form(F16)), ("s8", FORMS["s8s8"]):
        turned = form._replace(turned="b")
        yield from (case(turned, (m, 384, 100_000), f"{name}_search") for m in (1, 2, 4, 8))
    for name, form in ("f32", Form(F32)), ("f64", Form(("f8", "f8", "f8"))), ("bf16", ALL_BF16):
        yield from (case(form, (side,) * 3, f"{name}_large") for side in (1024, 2048))
    yield from (case(Form(F32), (side,) * 3, "f32_small") for side in SMALL_SIDES)


PRIMES = (5, 7, 13, 31, 61, 127, 251, 509, 1021, 2039, 4093)
SWEPT_FORMS = {
    **{name: form for name, form in FORMS.items() if not name.startswith("gemmlowp")},
    "f32_again": Form(F32),
    "f32_layer": Form(F32, packed="right"),
    "f32_as_bf16": Form(F32, packed="right", may_round=True),
    "bf16": ALL_BF16,
    "f64": Form(("f8", "f8", "f8")),
    "f16": Form(("f2", "f2", "f2")),
    "u8u8": Form(("u1", "u1", "i4"), (3, 128, None)),
}
MOST_SWEPT_PRODUCTS, MOST_SWEPT_ELEMENTS = 1e9, 2**23


def swept(d: Draw) -> Case:
    name = d.choice(tuple(SWEPT_FORMS))
    form = SWEPT_FORMS[name]._replace(turned=d.choice(("", "", "", "a", "b", "b", "ab", "abc")))
    if name == "f32_layer":
        form = form._replace(turned="", activation=d.choice(SWEPT))
        name += f"_{form.activation}"

    def side() -> int:
        any_size = round(2 ** (d.integer(20, 120) / 10))
        return d.choice((any_size, d.choice(PRIMES), 4 << d.integer(0, 10)))

    kind = d.choice(("single", "single", "single", "vector", "batch", "shared", "tiny"))
    kind = "shared" if form.activation and kind in ("batch", "tiny") else kind
    shape = [d.integer(2, 24) for _ in range(3)] if kind == "tiny" else [side() for _ in range(3)]
    if kind == "vector":
        shape[d.choice((0, 2))] = 1
    elif kind != "single":
        shape.insert(0, 1 << d.integer(*((6, 14) if kind == "tiny" else (1, 6))))
    # Without the instructions for them, the peers multiply 16-bit floats many times more slowly.
    most = MOST_SWEPT_PRODUCTS / (10 if form.types[2] in ("f2", BF16) else 1)
    while np.prod(shape) > min(most, MOST_SWEPT_ELEMENTS * min(shape[-3:])):
        shape[int(np.argmax(shape))] //= 2
    words = name.removesuffix("_again"), kind, form.turned and f"turned_{form.turned}"
    drawn = case(form, tuple(shape), "/".join(filter(None, words)), kind == "shared")
    return Case(drawn.name, drawn.build, drawn.name.partition("/")[0])
