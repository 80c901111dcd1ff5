"""Values that random cases hardly ever hit, through every variant that could get them wrong."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ukern
from ukern import Quant
from ukern.core import kernels
from ukern.core.target import host
from ukern.harness.memory import random_array
from ukern.harness.operators.convolutions.references import trial as convolution
from ukern.steps.window import Window

every_requantiser = pytest.mark.parametrize(
    "kernel", [k.name for k in host().usable("finish", "u8", "")]
)
FLOAT_PRODUCTS = [
    k for family in ("gemm", "dot") for k in kernels.family(family) if k.supported and "f" in k.type
]


@every_requantiser
def test_the_ratio_of_scales_is_a_division_and_ties_go_to_even(kernel):
    # Each ratio is exactly a half, but 41 * (1 / 41) is not 1 in float32.
    a, b = np.array([[1], [2]], np.uint8), np.arange(255, dtype=np.uint8)[None]
    quants = Quant([41, 20.5]), Quant([0.5] * 254 + [1]), Quant(41)
    expected = np.rint(b * quants[1].scale).repeat(2, axis=0)
    assert_array_equal(ukern.plan(ukern.qmatmul, a, b, *quants, kernel=kernel)(), expected)


@every_requantiser
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_and_a_bias_may_pass_int32_together(kernel, sign):
    a, b = np.full((2, 1024), 255, np.uint8), np.full((1024, 70), 127 * sign, np.int8)
    bias = np.full(70, (2**31 - 1) * sign, np.int32)
    quants = Quant(1), Quant(1), Quant(2**25, 128)
    plan = ukern.plan(ukern.qmatmul, a, b, *quants, bias=bias, kernel=kernel)
    assert (plan() == 128 + 65 * sign).all()


@pytest.mark.parametrize("kernel", FLOAT_PRODUCTS, ids=lambda kernel: kernel.name)
def test_nan_infinity_and_subnormals_reach_their_own_results_and_no_others(kernel):
    wide = np.float64 if kernel.type == "f64" else np.float32
    types = pytest.importorskip("ml_dtypes") if "bf" in kernel.type else np
    right = types.bfloat16 if "bf" in kernel.type else kernel.type.replace("f", "float")
    left = right if kernel.type == "bf16bf16" else wide
    packed = kernel.type == "bf16x2"  # it reads nothing but panels of its own width
    a = np.ones((kernel.rows + 4, 21), left)
    b = np.ones(
        (21, kernel.columns + 3 - 6 * packed), right, "F" if kernel.family == "dot" else "C"
    )
    a[0, -1], a[1, 0] = np.nan, np.inf
    b[-1, 0], b[0, -1] = -np.inf, np.nan
    if (kernel.family, kernel.type) != ("dot", "bf16bf16"):  # that one needs leave to flush them
        a[2] = types.finfo(left).smallest_subnormal
    with np.errstate(invalid="ignore"):
        expected = np.minimum((a.astype(wide)[:, :, None] * b).sum(axis=1), 100)
    options = {"clamp": (None, 100), "out": np.empty_like(expected), "kernel": kernel.name}
    if (kernel.family, kernel.type) == ("dot", "bf16bf16"):
        options["precision"] = "bfloat16"
    plan = ukern.plan(ukern.matmul, a, ukern.pack(b) if packed else b, **options)
    assert_array_equal(plan(), expected)


@pytest.mark.parametrize("size, dtype", [(1, "u1"), (2, "u2"), (3, "V3"), (4, "u4"), (8, "u8")])
@pytest.mark.parametrize("past_line", [1, 4, 16])
def test_rows_that_all_start_off_a_cache_line_are_transposed(size, dtype, past_line):
    # Kernels then shift their tiles, or stream only the whole lines between the ends of a row.
    x = random_array((576, 576 * size), "u1", past_line=past_line).view(dtype)
    out, expected = (
        random_array((576, 576 * size), "u1", past_line=past_line).view(dtype),
        x.T.copy(),
    )
    variants = host().usable("transpose", f"x{8 * size}")
    assert variants
    for kernel in variants:
        out.view("u1").fill(0)
        ukern.plan(ukern.transpose, x, out=out, kernel=kernel.name, threads=1)()
        assert np.array_equal(out.view("u1"), expected.view("u1")), kernel.name


@pytest.mark.parametrize("groups", [1, 32])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("stride, dilation", [(2, 1), (3, 2)])
def test_a_tall_strided_image_is_right_at_the_seams_of_its_strips(groups, layout, stride, dilation):
    window = Window((3, 3), (stride, stride), (dilation, dilation), (2, 1, 1, 2))
    x, out = (
        random_array((1, *sides, 32) if layout == "NHWC" else (1, 32, *sides), "f4")
        for sides in ((301, 40), window.output(301, 40))
    )
    weight = random_array((32, 32 // groups, 3, 3), "f4")
    trial = convolution(x, weight, None, groups, window, layout, out, None, None)
    trial.check(trial.plan(threads=3))
