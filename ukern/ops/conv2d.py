"""ukern.Conv2d"""

from dataclasses import replace
from functools import partial
from operator import index
from typing import Any

import numpy as np

from ..calls import CallBuilder, Compile, ProgramCache, call
from ..core.arrays import FLOAT32, INT8, UINT8, Array, as_array, as_int32, as_quantised, native
from ..core.choices import Decision
from ..core.methods import Method
from ..core.views import DType, View
from ..quant import Clamp, FixedPoint, Quant, check_clamp, largest_sum, stored_clamp
from ..repeats import remembering
from ..steps.chains import chain
from ..steps.convolutions import convolution, pack_filter, unpack_filter
from ..steps.convolutions.winograd import has_the_window
from ..steps.epilogue import Activation, clamping, named_activation
from ..steps.filters import Filter, Weights
from ..steps.fusion import fused
from ..steps.layers import mapping
from ..steps.maps import lookup
from ..steps.requantising import Quants
from ..steps.window import Window
from .quants import as_input_quant, checked_quant, quantised_type

AXES = {"NCHW": (0, 2, 3, 1), "NHWC": (0, 1, 2, 3)}  # from each layout to NHWC
MOST_PIXELS = 2**20  # of a stride, a dilation or padding
FLIP = lookup(bytes(byte ^ 0x80 for byte in range(256)))


def _integers(value: Any, name: str, least: int, lengths: tuple[int, ...]) -> tuple[int, ...]:
    """As many as the last of `lengths`; fewer are repeated."""
    wanted = " or ".join(["an int", *(f"{n} ints" for n in lengths if n > 1)])
    try:
        given = [value] if np.ndim(value) == 0 else list(value)
        numbers = tuple(index(number) for number in given if not isinstance(number, bool))
    except (TypeError, ValueError):
        given, numbers = [value], ()
    if len(numbers) != len(given):
        raise TypeError(f"{name} must be {wanted}, not {value!r}")
    if len(numbers) not in (1, *lengths):
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    if not least <= min(numbers) <= max(numbers) <= MOST_PIXELS:
        raise ValueError(f"{name} must be in {least}..{MOST_PIXELS}, not {value!r}")
    return numbers * (lengths[-1] // len(numbers))


def _as_float32(value: Any, name: str, any_float: bool = False) -> Array:
    """Lists have no type of their own, so they take the one that is wanted."""
    array = as_array(value, name)
    if array.dtype.kind in ("if" if isinstance(value, list | tuple) else "f" * any_float):
        return array.astype(FLOAT32)
    if native(array.dtype) != FLOAT32:
        raise TypeError(f"{name} must be float32, not {array.dtype}; convert it with astype")
    return array


class Conv2d:
    """A two-dimensional convolution whose weights are packed once.

    `weight` is (out, in / groups, height, width) in either layout. `padding` is an int, (h, w) or
    (top, left, bottom, right). uint8 or int8 weights take 8-bit images and an int32 bias; their
    quants, and the type of the result, are as for qmatmul.

    `activation` names a function of a float32 result, such as "relu" or "silu". `algorithm` is
    "auto", "direct" or "winograd". `precision="bfloat16"` lets the operands be rounded to that.
    """

    # With no other attributes, setting one that would be ignored is an error.
    __slots__ = ("__weakref__", "_activation", "_filter", "_given_quants", "_layout", "_run")

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        *,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        clamp: tuple[float, float] | None = None,
        activation: str | None = None,
        layout: str = "NCHW",
        algorithm: str = "auto",
        precision: str = "float32",
        input_quant: Quant | int | None = None,
        weight_quant: Quant | int | None = None,
        out_quant: Quant | FixedPoint | None = None,
    ) -> None:
        if not isinstance(layout, str) or layout not in AXES:
            raise ValueError(f'layout must be "NCHW" or "NHWC", not {layout!r}')
        quantised = any(quant is not None for quant in (input_quant, weight_quant, out_quant))
        array = as_quantised(weight, "weight") if quantised else as_array(weight, "weight")
        if array.dtype in (UINT8, INT8):
            bias = None if bias is None else as_int32(bias, "bias")
        elif quantised:
            raise TypeError(
                f"weight must be uint8 or int8 when quants are given, not {array.dtype}"
            )
        else:
            array = _as_float32(weight if isinstance(weight, list | tuple) else array, "weight")
            bias = None if bias is None else _as_float32(bias, "bias", any_float=True)
        if array.ndim != 4 or not array.size:
            raise ValueError(f"weight must be (out, in / groups, height, width), not {array.shape}")
        outputs, (groups,) = array.shape[0], _integers(groups, "groups", 1, (1,))
        has = f"weight has {outputs} output channels"
        if outputs % groups:
            raise ValueError(f"{has}, which {groups} groups do not divide")
        if bias is not None and bias.shape != (outputs,):
            raise ValueError(f"bias has shape {bias.shape}, but {has}")
        stride = _integers(stride, "stride", 1, (2,))
        dilation = _integers(dilation, "dilation", 1, (2,))
        padding = _integers(padding, "padding", 0, (2, 4))
        window = Window(array.shape[2:], stride, dilation, padding)
        self._layout, self._activation = layout, named_activation(activation, check_clamp(clamp))
        method = Method.checked(algorithm, precision)

        quants = None
        self._given_quants: tuple[Any, ...] = ()
        if array.dtype in (UINT8, INT8):
            if activation is not None:
                raise TypeError("activation is for float32 weights; 8-bit ones take a clamp")
            x_quant = as_input_quant(0 if input_quant is None else input_quant, "input_quant")
            w_quant = as_input_quant(0 if weight_quant is None else weight_quant, "weight_quant")
            self._given_quants = x_quant, w_quant, out_quant
            quantised_type(self._given_quants, None)
            low = (x_quant.zero_points.min() if isinstance(x_quant, Quant) else x_quant) < 0
            x_quant = checked_quant(x_quant, "input_quant", INT8 if low else UINT8)
            w_quant = checked_quant(w_quant, "weight_quant", array.dtype, outputs, "output channel")
            quants = Quants(x_quant, w_quant, out_quant)
        weights = Weights(array, bias, groups, quants, window, layout == "NCHW", method)
        if method.algorithm == "winograd" and not has_the_window(weights):
            raise ValueError(
                'algorithm="winograd" is for float32 weights of 3×3 at stride 1, not '
                f"{array.dtype} of {array.shape[2]}×{array.shape[3]} at stride {stride}"
            )
        self._filter = pack_filter(weights)
        self._start()

    def _start(self) -> None:
        programs, quants = ProgramCache(), self._given_quants
        compile = partial(_compile, self._filter, self.layout, self._activation, quants)
        self._run = remembering(partial(_convolve, compile, bool(quants), programs), programs)

    @property
    def layout(self) -> str:
        return self._layout

    @property
    def clamp(self) -> Clamp:
        return self._activation.clamp

    @property
    def decisions(self) -> list[Decision]:
        return self._filter.decisions

    def __call__(self, x: Any, *, out: Any = None, threads: int | None = None) -> Array:
        """Convolves a batch of images, (N, C, H, W) or (N, H, W, C) by the layout."""
        result: Array = self._run(x, out, threads=threads)
        return result

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()  # a subclass's own attributes, and the slots
        own = {name: v for part in state if part for name, v in part.items() if name != "_run"}
        return own | {"_filter": unpack_filter(self._filter)}  # it is packed anew where it arrives

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in (state | {"_filter": pack_filter(state["_filter"])}).items():
            setattr(self, name, value)
        self._start()

    def __repr__(self) -> str:
        f, (_, stride, dilation, padding, *_) = self._filter, self._filter.window
        return (
            f"<ukern Conv2d: {f.shape} {f.dtype}, {stride=}, {padding=}, {dilation=}, "
            f"groups={f.groups}, {self.layout}>"
        )


def _convolve(
    compile: Compile, quantised: bool, programs: ProgramCache, x: Any, out: Any, *, threads: Any
) -> Any:
    if type(x) is not np.ndarray:
        x = as_quantised(x, "x") if quantised else _as_float32(x, "x")
    return call(compile, (), (x,), out, threads, programs)


def _unsigned(quant: Any, dtype: DType) -> Any:
    """For the same values stored as uint8, which is all that the kernels take."""
    if dtype != INT8:
        return quant
    if isinstance(quant, FixedPoint):
        return FixedPoint(quant.multiplier, quant.shift, quant.zero_point + 128)
    return Quant(quant.scale, quant.zero_point + 128)


def _quantised(
    b: CallBuilder, f: Filter, clamp: Clamp, given: tuple[Any, ...], x: DType
) -> tuple[Filter, Clamp, DType]:
    """The filter and the clamp for uint8 images, and the type of the result."""
    x_given, _, out_quant = given
    assert f.quants
    if x not in (UINT8, INT8):
        raise TypeError(f"x must be uint8 or int8, as the weights are 8-bit, not {x}")
    x_quant = checked_quant(x_given, "input_quant", x)
    dtype = quantised_type(given, b.given_out.dtype if b.given_out else x)
    largest = largest_sum(int(np.prod(f.shape[1:])), x, x_quant, f.dtype, f.quants.weight)
    reach = int(np.abs(f.bias.astype(np.int64)).max())
    if (dtype == np.int32 or isinstance(out_quant, FixedPoint)) and largest + reach >= 2**31:
        raise ValueError(f"bias reaches {reach} and the sums {largest}, which together pass int32")
    quants = Quants(_unsigned(x_quant, x), f.quants.weight, _unsigned(out_quant, dtype))
    if dtype == INT8:
        low, high = stored_clamp(clamp, dtype)
        clamp = low + 128, high + 128
    return replace(f, quants=quants), clamp, dtype


def _compile(
    f: Filter, layout: str, activation: Activation, quants: tuple[Any, ...], b: CallBuilder, x: View
) -> None:
    window, dtype, packed = f.window, FLOAT32, f
    b.repacker = lambda: partial(pack_filter, unpack_filter(packed))
    if quants:
        f, clamp, dtype = _quantised(b, f, activation.clamp, quants, x.dtype)
        activation = clamping(clamp)
    elif native(x.dtype) != FLOAT32:
        raise TypeError(f"x must be float32, not {x.dtype}; convert it with astype")
    if len(x.shape) != 4:
        raise ValueError(f"x must have the four axes {layout}, not the shape {x.shape}")
    source = x.transposed(AXES[layout])
    images, height, width, channels = source.shape
    if channels != f.groups * f.shape[1]:
        raise ValueError(
            f"x of shape {x.shape} has {channels} channels in layout {layout}, but the weights take "
            f"{f.groups * f.shape[1]} ({f.groups} groups of {f.shape[1]})"
        )
    sides = window.output(height, width)
    if min(sides) < 1:
        rows, columns = window.padded(height, width)
        raise ValueError(
            f"the kernel spans {window.reach(0)}×{window.reach(1)} pixels, but the image of "
            f"{height}×{width} is only {rows}×{columns} with its padding"
        )
    shape = (images, *sides, f.shape[0])
    out = b.output(tuple(shape[AXES[layout].index(axis)] for axis in range(4)), dtype)
    target = out.transposed(AXES[layout])
    stored = UINT8 if dtype == INT8 else dtype
    layers = [convolution(b, f, window, (height, width, channels), stored, activation)]
    if x.dtype == INT8:
        layers.insert(0, mapping(FLIP, layers[0].input, UINT8))
        source = source._replace(dtype=UINT8)
    if dtype == INT8:
        layers.append(mapping(FLIP, layers[-1].shape, UINT8))
        target = target._replace(dtype=UINT8)
    chain(b, fused(layers), source, target)
