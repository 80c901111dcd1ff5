"""Every float32 kernel that takes an activation applies each one, as the activation family does."""

import numpy as np
import pytest

from ukern import Plan
from ukern._native import ffi
from ukern.calls import Request
from ukern.core import kernels
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.harness.operators import activations
from ukern.harness.operators.convolutions import references
from ukern.steps.chains import chain
from ukern.steps.convolutions import convolution, pack_filter
from ukern.steps.elementwise import Map
from ukern.steps.epilogue import ACTIVATIONS
from ukern.steps.filters import Weights
from ukern.steps.fusion import fused
from ukern.steps.layers import mapping
from ukern.steps.window import Window

SLOPE = 0.375
FUNCTIONS = {name.replace("_", ""): f for name, f in activations.FUNCTIONS.items()}
FUNCTIONS["clamp"] = lambda x: np.clip(x, -1, 2)
FUNCTIONS["leakyrelu"] = lambda x: np.where(x < 0, SLOPE * x, x)
FUNCTIONS["swish"] = lambda x: x * FUNCTIONS["sigmoid"](SLOPE * x)
NUMBERS = {
    "clamp": {"low": -1, "high": 2},
    "leakyrelu": {"slope": SLOPE},
    "swish": {"slope": SLOPE},
}
each_activation = pytest.mark.parametrize("name", sorted(ACTIVATIONS.keys() - {"linear"}))
PADDED = Window((3, 3), padding=(1, 1, 1, 1))


def compile_layer(b, weights, name, x):
    layer = convolution(b, pack_filter(weights), weights.window, x.shape[1:], x.dtype)
    operation = Map("activation", "f32", name, NUMBERS.get(name, {}))
    layers = fused([layer, mapping(operation, layer.shape, x.dtype)])
    chain(b, layers, x, b.output(b.given_out.shape, x.dtype))


def kernels_of_checked(name, shape, outputs, groups, window, planes=False, gap=0, forced=None):
    """Runs a layer and its activation. Each row of the result is followed by `gap` unused pixels."""
    random = np.random.default_rng(0)

    def image(*shape):
        axes = (0, 3, 1, 2) if planes else (0, 1, 2, 3)
        values = random.standard_normal([shape[a] for a in axes], "f4")
        return values.transpose(np.argsort(axes))

    x, bias = image(1, *shape), random.standard_normal(outputs, "f4")
    weight = random.standard_normal((outputs, shape[2] // groups, *window.kernel), "f4")
    result = FUNCTIONS[name](references.model(x, weight, bias, groups, window))
    width = result.shape[2]
    whole = image(*result.shape[:2], width + gap, outputs)
    expected = np.concatenate([result, whole[:, :, width:]], axis=2)
    options = Weights(weight, bias, groups, None, window), name
    request = Request(compile_layer, options, (x,), whole[:, :, :width], 1)
    plan = Plan(request, Chooser(forced=forced))
    plan()
    np.testing.assert_allclose(whole, expected, atol=1e-4)
    return plan.kernels


@each_activation
@pytest.mark.parametrize(
    ("family", "layer"),
    [
        ("gemm", ((9, 9, 16), 32, 1, Window())),
        ("grouped", ((9, 9, 32), 32, 8, PADDED)),
        ("grouped", ((9, 9, 6), 15, 3, Window((2, 4)))),
        ("depthwise", ((9, 9, 32), 32, 32, PADDED)),
        ("depthwise", ((9, 9, 19), 19, 19, Window((2, 4)))),
    ],
)
@pytest.mark.parametrize("gap", [0, 3])
def test_the_kernel_that_sums_applies_the_activation(name, family, layer, gap):
    used = kernels_of_checked(name, *layer, gap=gap)
    assert {kernel.split("_")[2] for kernel in used} == {family}


@each_activation
@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize("multiplier", [1, 3])
def test_a_layer_in_planes_stays_there_with_its_activation(name, gap, multiplier):
    variants = host().usable("planar", "f32", "3x3s1")
    if not variants:
        pytest.skip("needs masked loads")
    for kernel in variants:
        layer = (15, 19, 11), 11 * multiplier, 11, PADDED
        assert list(kernels_of_checked(name, *layer, True, gap, kernel)) == [kernel.name]


@each_activation
@pytest.mark.parametrize("family", ["gemm", "dot", "axpy"])
@pytest.mark.parametrize(("format", "right"), [("f32", "f4"), ("f16", "f2")])
def test_every_product_that_sums_in_float32_applies_the_activation(name, family, format, right):
    random = np.random.default_rng(0)
    a, w = random.standard_normal((11, 9), "f4"), random.standard_normal((9, 192)).astype(right)
    b, offsets = np.ascontiguousarray(w.T if family == "dot" else w), ffi.new("ptrdiff_t[1]")
    expected = FUNCTIONS[name](a.astype("f8") @ w) * (np.arange(192) < 67)
    variants = [k for k in kernels.family(family) if k.type == format and k.supported]
    assert variants
    for kernel in variants:
        c = np.zeros((11, 192), "f4")
        fields = {
            "m": 11, "n": 67, "k": 9, "segments": 1, "a_offsets": offsets, "a_width": 2**62,
            "activation": ACTIVATIONS[name], "low": -1, "high": 2, "slope": SLOPE,
            "b_panel": kernel.columns * b.itemsize,
        }  # fmt: skip
        for key, array in ("a", a), ("b", b), ("c", c):
            fields |= {key: ffi.from_buffer(array), f"{key}_stride": array.strides[0]}
        kernel.function(ffi.new("uk_gemm_args *", fields))
        np.testing.assert_allclose(c, expected, atol=1e-4, err_msg=kernel.name)
