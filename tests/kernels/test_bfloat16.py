"""bfloat16 operands, and leave to round to it. `make test-avx512bf16` runs these on that ISA too."""

import dataclasses
import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ukern
from ukern.core import choices, target, tuning
from ukern.harness.bfloat16 import BF16, cast, numbers
from ukern.harness.operators import network
from ukern.networks.tensors import Port

HAS_PAIRS = target.host().has_pairs
needs_pairs = pytest.mark.skipif(not HAS_PAIRS, reason="needs avx512bf16")
FINE = np.float32(1 + 2**-12)  # which bfloat16 rounds to 1


@pytest.fixture(autouse=True)
def gaining(monkeypatch):
    """Plans as for a CPU that gains by its bfloat16 instructions, if it has any."""
    host = target.host()
    other = dataclasses.replace(host, costs=host.costs._replace(pair_dot_gains=True))
    monkeypatch.setattr(choices, "host", lambda: other)
    tuning.reload()
    yield
    tuning.reload()


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def rounded(x):
    return numbers(cast(x, BF16))


def as_permitted(x):
    return rounded(x) if HAS_PAIRS else x


def types_of(plan):
    return {name.split("_")[1] for name in plan.kernels if "_gemm_" in name or "_dot_" in name}


def test_the_emulated_build_has_the_kernels():
    assert HAS_PAIRS or not os.environ.get("UKERN_EXPECTS_PAIRS")


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, ukern.pack])
def test_nothing_is_rounded_unasked(form):
    a, identity = np.full((65, 65), FINE), np.eye(65, dtype="f4")
    for b in identity, cast(identity, BF16):
        assert_array_equal(ukern.matmul(a, form(b)), a, strict=True)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, ukern.pack])
def test_subnormals_are_kept_unasked(form):
    tiny, identity = np.full((64, 64), 2.0**-130, "f4"), cast(np.eye(64), BF16)
    out = np.zeros((64, 64), BF16)
    assert_array_equal(ukern.matmul(cast(tiny, BF16), form(identity)), tiny)
    assert_array_equal(numbers(ukern.matmul(identity, form(cast(tiny, BF16)), out=out)), tiny)
    small = cast(np.eye(64) * 2.0**-65, BF16)
    assert_array_equal(ukern.matmul(small, form(small)), tiny * np.eye(64))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, ukern.pack])
@pytest.mark.parametrize("place", ["a", "b", "both", "row bias", "column bias", "whole bias"])
def test_one_tiny_value_anywhere_is_kept_by_the_fastest_kernels(place, form):
    m, k, n = 131, 1401, 150
    for i, s, j in (0, 0, 0), (m - 1, k - 1, n - 1), (77, 700, 127):
        a, b = np.zeros((m, k)), np.zeros((k, n))
        # Products of the last two are normal numbers, but their difference is not.
        a[i, s], b[s, j] = {"a": (2.0**-130, 1), "b": (1, -(2.0**-130))}.get(place, (0, 0))
        if place == "both":
            a[i, [s, s - 1]] = (1 + 2**-7) * 2.0**-57, (1 + 2**-6) * 2.0**-57
            b[[s, s - 1], j] = (1 + 2**-7) * 2.0**-57, -(2.0**-57)
        bias = np.zeros({"row bias": (m, 1), "whole bias": (m, n)}.get(place, (1, n)), "f4")
        bias[i % len(bias), j % bias.shape[1]] = 2.0**-149 * place.endswith("bias")
        plan = ukern.plan(ukern.matmul, cast(a, BF16), form(cast(b, BF16)), bias=bias)
        expected = (a @ b + bias).astype("f4")
        assert 0 < abs(expected[i, j]) < 2.0**-126
        assert_array_equal(plan(), expected)
        known = form is ukern.pack and place in ("b", "both")
        assert ("bf16bf16" in types_of(plan)) == (HAS_PAIRS and not known)


def test_a_tiny_value_changes_no_bit_of_other_rows():
    a, b = cast(random(40, 301), BF16), ukern.pack(cast(random(301, 100), BF16))
    before = ukern.matmul(a, b)
    a[0, 0] = cast(1e-30, BF16)
    assert_array_equal(ukern.matmul(a, b)[1:], before[1:])


@pytest.mark.parametrize("k", [128, 131, 1401])
@pytest.mark.parametrize("left", [np.asarray, np.asfortranarray])
@pytest.mark.parametrize("right", [np.asarray, np.asfortranarray, "packed"])
def test_leave_to_round_is_taken_only_where_it_gains(left, right, k):
    a, b = left(random(100, k)), random(k, 150)
    given = ukern.pack(cast(b, BF16)) if right == "packed" else right(b)
    b = rounded(b) if right == "packed" else b
    plan = ukern.plan(ukern.matmul, a, given, precision="bfloat16")
    assert (types_of(plan) == {"bf16bf16"}) == HAS_PAIRS
    assert_allclose(plan(), as_permitted(a).astype(float) @ as_permitted(b), atol=5e-4)


def test_one_row_does_not_pay_for_rounding_float32_weights():
    a, b = random(1, 256), random(256, 256)
    assert_array_equal(ukern.matmul(a, b, precision="bfloat16"), ukern.matmul(a, b))


@needs_pairs
def test_a_cpu_whose_instruction_gains_nothing_ignores_the_leave():
    host = target.host()
    slow = dataclasses.replace(host, costs=host.costs._replace(pair_dot_gains=False))
    a, b = np.full((64, 64), FINE), ukern.pack(cast(np.eye(64), BF16))
    request = ukern.plan(ukern.matmul, a, b, precision="bfloat16").request
    assert_array_equal(ukern.Plan(request, choices.Chooser(target=slow))(), a)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_an_odd_depth_does_not_read_the_next_value(precision):
    a = cast(np.ones((9, 8)), BF16)
    a[:, 7] = cast(np.nan, BF16)
    for left in a[:, :7], numbers(a)[:, :7]:
        product = ukern.matmul(left, ukern.pack(cast(np.ones((7, 40)), BF16)), precision=precision)
        assert_array_equal(product, np.full((9, 40), 7, "f4"))


def test_a_bfloat16_out_is_rounded_once_with_ties_to_even():
    sums = np.array([[1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-23, 3.4e38, np.nan]], "f4").T
    out = ukern.matmul(sums, cast([[1]], BF16), out=np.zeros((5, 1), BF16))
    assert_array_equal(numbers(out).ravel(), [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan])


@pytest.mark.parametrize("side", ["left", "right"])
def test_packed_weights_stay_at_16_bits_and_survive_pickling(side):
    weights = cast(random(3, 129, 128), BF16)
    packed = pickle.loads(pickle.dumps(ukern.pack(weights, side)))
    assert packed.dtype == BF16 and packed.nbytes <= 1.01 * weights.nbytes
    assert_array_equal(numbers(packed.unpack()), numbers(weights), strict=True)


def test_either_byte_order_is_read():
    a, b = cast(random(5, 6), BF16), random(6, 7)
    swapped = a.view("u2").byteswap().view(BF16.newbyteorder())
    assert_array_equal(ukern.matmul(swapped, b), ukern.matmul(a, b))
    assert_array_equal(ukern.matmul(ukern.pack(swapped, "left"), b), ukern.matmul(a, b))


def test_what_is_not_bfloat16_is_refused():
    a, bits = random(2, 2), np.ones((2, 2), "u2")
    ukern.matmul(a, bits.view(BF16))
    with pytest.raises(TypeError, match=r"b must be float16, bfloat16.*not uint16"):
        ukern.matmul(a, bits)
    with pytest.raises(TypeError, match="not uint16"):
        ukern.pack(bits)
    with pytest.raises(TypeError, match="out has dtype uint16"):
        ukern.matmul(a, bits.view(BF16), out=bits.copy())
    with pytest.raises(TypeError, match="but the result is float32"):
        ukern.matmul(a, a, out=bits.view(BF16))
    with pytest.raises(ValueError, match=r"precision must be one of.*not 'bf16'"):
        ukern.matmul(a, a, precision="bf16")


@pytest.mark.host
def test_the_harness_rounds_as_ml_dtypes_does():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    values = (np.arange(2**18, dtype="u4") << 14).view("f4")
    with np.errstate(invalid="ignore"):
        assert_array_equal(rounded(values), values.astype(bfloat16).astype("f4"))


@pytest.mark.host
@pytest.mark.parametrize("hidden", [False, True], ids=["with ml_dtypes", "without"])
def test_pytorch_tensors_go_in_and_out(python, hidden):
    pytest.importorskip("torch")
    python(f"""
        import pickle, sys, torch, ukern
        if {hidden}:
            sys.modules["ml_dtypes"] = None
        a, b, bias = (torch.randint(-9, 9, s).bfloat16() for s in ((5, 33), (40, 33), (40,)))
        expected, out = a.float() @ b.T.float() + bias, torch.zeros(5, 40, dtype=torch.bfloat16)
        for right in b.T, pickle.loads(pickle.dumps(ukern.pack(b.T))):
            assert (ukern.matmul(a, right, bias=bias) == expected.numpy()).all()
            plan = ukern.plan(ukern.matmul, a, right, bias=bias, out=out.zero_())
            assert plan() is out and torch.equal(out, expected.bfloat16())
    """)


LAYERS = {
    "1x1": ((40, 24, 1, 1), {}),
    "1x1 of odd channels at stride 2": ((40, 17, 1, 1), {"stride": 2}),
    "stem": ((16, 3, 7, 7), {"stride": 2, "padding": 3}),
    "3x3": ((70, 16, 3, 3), {"padding": 1, "algorithm": "direct"}),
    "odd groups": ((80, 33, 2, 3), {"padding": 1, "groups": 2}),
    "odd and dilated": ((12, 5, 2, 3), {"dilation": 2}),
    "mostly padding": ((20, 64, 3, 3), {"dilation": 9, "padding": 9, "algorithm": "direct"}),
}


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_convolution_rounds_both_sides_once_and_only_by_leave(name, layout):
    shape, options = LAYERS[name]
    weight, bias = random(*shape), random(shape[0])
    x = random(2, shape[1] * options.get("groups", 1), 15, 14)
    x = np.ascontiguousarray(x.transpose(0, 2, 3, 1)) if layout == "NHWC" else x
    layer = ukern.Conv2d(weight, bias, layout=layout, precision="bfloat16", **options)
    plain = ukern.Conv2d(as_permitted(weight), bias, layout=layout, **options)
    assert ("bf16bf16" in types_of(ukern.plan(layer, x))) == HAS_PAIRS
    assert "bf16bf16" not in types_of(ukern.plan(plain, x))
    assert_allclose(layer(x), plain(as_permitted(x)), atol=2e-4)
    assert_array_equal(pickle.loads(pickle.dumps(layer))(x, threads=3), layer(x, threads=1))


@pytest.mark.parametrize("name", ["mobilenet_v2", "mobilenet_v3_small"])
def test_a_network_takes_the_leave_in_its_chains(name):
    pytest.importorskip("onnx")
    trial = network.timed(name, False, 0.5, 64)
    x, model = trial.args[0], ukern.load(trial.onnx(), precision="bfloat16")
    exact, logits = trial.call(), model(x, threads=1)
    assert ("bf16bf16" in types_of(ukern.plan(model, x))) == HAS_PAIRS
    assert np.abs(logits - exact).max() <= 0.05 * np.ptp(exact) * HAS_PAIRS + 1e-5
    assert_array_equal(pickle.loads(pickle.dumps(model))(x, threads=3), logits)


def test_a_models_product_of_two_inputs_takes_the_leave():
    pytest.importorskip("onnx")
    from ukern.harness.operators.networks.writing import Writer

    w, f4 = Writer(), np.dtype("f4")
    w("MatMul", "a", "b", output="y")
    ports = [Port(name, (2, 96, 96), f4) for name in "aby"]
    proto, a, b = w.model(ports[:2], ports[2:]), random(2, 96, 96), random(2, 96, 96, seed=1)
    assert_allclose(ukern.load(proto)(a, b), a @ b, atol=1e-4)
    product = ukern.load(proto, precision="bfloat16")(a, b)
    assert_allclose(product, as_permitted(a) @ as_permitted(b), atol=1e-4)
