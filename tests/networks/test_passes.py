"""Each pass alone: what it leaves of the graph, and that the results stay the evaluator's."""

from functools import partial, reduce

import numpy as np
import pytest
from small_models import IMAGE, answer, assert_close, conv, floats, model, quantised_conv, rounded

from ukern.harness.operators.networks.reference import evaluate
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.model import Model, build
from ukern.networks.passes import MEANING, optimise
from ukern.networks.passes.activations import fuse_activations
from ukern.networks.passes.normalisation import fold_normalisation
from ukern.networks.passes.packing import pack_weights, unpack_weights
from ukern.networks.passes.padding import fold_padding
from ukern.networks.passes.quantised import dequantise_weights, group_quantised, hoist_quantise
from ukern.networks.passes.scalars import squeeze_scalars
from ukern.networks.passes.swish import find_hard_swish
from ukern.networks.passes.tables import make_tables
from ukern.networks.passes.transposes import sink_transposes
from ukern.networks.reading.importer import read
from ukern.networks.shapes import resolve

X = floats(*IMAGE) * 4


def after(nodes, *rewrites, **options):
    """The operators that the rewrites leave."""
    proto = model(nodes, **options)
    graph = read(proto, DEFAULT_MAX_BYTES)
    for rewrite in rewrites:
        graph = rewrite(graph)
    assert_close(build(graph)(X), answer(proto, X))
    return " ".join(node.op for node in graph.nodes)


def normalised(w, x):
    return w(
        "BatchNormalization", x, floats(4), floats(4, seed=1), floats(4, seed=2), floats(4) + 2
    )


@pytest.mark.parametrize(
    "tail",
    [
        normalised,
        lambda w, y: w("Add", w("Mul", y, floats(1, 4, 1, 1)), floats(4, 1, 1)),
        lambda w, y: w("Sub", floats(4, 1, 1), w("Div", y, 3.0)),
    ],
)
def test_scales_and_shifts_by_channel_fold_into_the_weights(tail):
    assert after(lambda w, x: tail(w, conv(w, x)), fold_normalisation) == "Conv"


def test_a_bias_folds_into_a_product():
    def nodes(w, x):
        return w("Add", w("MatMul", x, floats(6, 5)), floats(5))

    assert after(nodes, fold_normalisation) == "Dense"


@pytest.mark.parametrize(
    ("tail", "left"),
    [
        (lambda w, y: w("Mul", y, floats(6)), "Conv Mul"),
        (lambda w, y: w("Add", y, floats(1, 1, 4, 1, 1)), "Conv Add"),
        (lambda w, y: w("Add", normalised(w, y), y), "Conv Normalise Add"),
    ],
)
def test_what_is_not_by_channel_or_is_needed_twice_does_not_fold(tail, left):
    assert after(lambda w, x: tail(w, conv(w, x)), fold_normalisation) == left


def relu6(w, x):
    return w("Clip", w("Add", x, 3.0), 0.0, 6.0)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda w, x: w("Mul", x, w("HardSigmoid", x, alpha=1 / 6)),
        lambda w, x: w("Mul", w("HardSigmoid", x, alpha=0.1666667), x),
        lambda w, x: w("Div", w("Mul", x, relu6(w, x)), 6.0),
        lambda w, x: w("Mul", w("Mul", relu6(w, x), x), 1 / 6),
        lambda w, x: w("Mul", x, w("Div", relu6(w, x), 6.0)),
        lambda w, x: w("Mul", w("Mul", x, 1 / 6), relu6(w, x)),
        lambda w, x: w("Mul", x, w("Clip", w("Add", w("Mul", x, 1 / 6), 0.5), 0.0, 1.0)),
    ],
)
def test_hard_swish_is_found_in_each_spelling(spelling):
    assert after(spelling, find_hard_swish) == "HardSwish"


@pytest.mark.parametrize(
    "lookalike",
    [
        lambda w, x: w("Mul", x, w("HardSigmoid", x)),
        lambda w, x: w("Div", w("Mul", x, relu6(w, x)), 5.0),
        lambda w, x: w("Mul", w("Relu", x), w("HardSigmoid", x, alpha=1 / 6)),
    ],
)
def test_lookalikes_are_not_taken_for_hard_swish(lookalike):
    assert "HardSwish" not in after(lookalike, find_hard_swish)


def test_constants_of_one_element_become_scalars_unless_they_add_axes():
    def nodes(w, x):
        return w("Mul", w("Add", x, np.float32([[3]])), np.ones([1] * 5, np.float32))

    graph = squeeze_scalars(read(model(nodes), DEFAULT_MAX_BYTES))
    assert sorted(value.ndim for value in graph.constants.values()) == [0, 5]


@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        (lambda w, x: w("Relu", conv(w, x)), "Conv"),
        (lambda w, x: w("HardSwish", conv(w, x)), "Conv"),
        (lambda w, x: w("Clip", w("Add", conv(w, x), x), -1.0, 1.0), "Conv Add"),
        (lambda w, x: w("HardSwish", w("Relu", conv(w, x))), "Conv HardSwish"),
        (lambda w, x: w("Add", w("Relu", y := conv(w, x)), y), "Conv Clip Add"),
    ],
)
def test_activations_join_the_operator_that_only_they_use(nodes, left):
    graph = fuse_activations(read(model(nodes), DEFAULT_MAX_BYTES))
    assert " ".join(node.op for node in graph.nodes) == left
    assert_close(Model(graph, 1, DEFAULT_MAX_BYTES)(X), answer(model(nodes), X))


@pytest.mark.parametrize(
    ("pads", "options", "left"),
    [
        ([0, 0, 0, 1, 0, 0, 2, 1], {}, "Conv"),
        ([0, 0, 1, 1, 0, 0, 1, 1], {"mode": "edge"}, "Pad Conv"),
        ([1, 0, 1, 1, 0, 0, 1, 1], {}, "Pad Conv"),
    ],
)
def test_zero_padding_of_the_image_folds_into_a_convolution(pads, options, left):
    proto = model(lambda w, x: conv(w, w("Pad", x, pads, **options)))
    graph, shapes = resolve(read(proto, DEFAULT_MAX_BYTES), [IMAGE], Budget(DEFAULT_MAX_BYTES))
    folded = fold_padding(graph)
    assert " ".join(node.op for node in folded.nodes) == left
    assert_close(evaluate((folded, shapes), [X])[0], answer(proto, X))


def test_transposes_between_layers_cancel():
    def nodes(w, x):
        y = w("Transpose", conv(w, x), perm=[0, 2, 3, 1])
        y = w("Mul", y, w("ReduceMean", w("Add", y, floats(4)), [1, 2]))
        return conv(w, w("Transpose", w("Pad", y, [0, 1, 0, 0, 0, 0, 2, 0]), perm=[0, 3, 1, 2]))

    assert after(nodes, sink_transposes) == "Conv Add Mean Mul Pad Conv"


def test_quantisation_moves_up_past_what_only_moves_elements():
    def nodes(w, x):
        return rounded(w, w("Flatten", w("MaxPool", x, kernel_shape=[2, 2])))

    assert after(nodes, hoist_quantise) == "Quantise MaxPool Flatten Dequantise"


@pytest.mark.parametrize(
    ("middle", "op"),
    [
        (quantised_conv, "Conv"),
        (lambda w, x: w("Relu", quantised_conv(w, x)), "Conv"),
        (lambda w, x: w("Add", x, x), "Add"),
        (lambda w, x: w("Mul", x, x), "Mul"),
        (lambda w, x: w("AveragePool", x, kernel_shape=[2, 2]), "AveragePool"),
    ],
)
def test_an_operator_between_quantisations_becomes_8_bit(middle, op):
    def nodes(w, x):
        return rounded(w, middle(w, rounded(w, x)), zero=100)

    assert after(nodes, group_quantised) == f"Quantise {op} Dequantise"


def test_only_layers_that_the_file_leaves_in_float_get_float_weights():
    def nodes(w, x):
        return quantised_conv(w, rounded(w, quantised_conv(w, rounded(w, x))))

    graph = dequantise_weights(group_quantised(read(model(nodes), DEFAULT_MAX_BYTES)))
    weights = [node.attrs["weight"].dtype for node in graph.nodes if node.op == "Conv"]
    assert weights == [np.int8, np.float32]


def test_the_hard_swish_diamond_is_one_table_with_its_inner_rounding():
    def nodes(w, x):
        x = rounded(w, x)
        return rounded(w, w("Mul", x, rounded(w, w("HardSigmoid", x, alpha=1 / 6), 1 / 4, 0)))

    assert after(nodes, *MEANING, make_tables) == "Quantise Lookup Dequantise"


def test_the_operator_form_reads_as_the_qdq_form_does():
    weight, scale, zero = (floats(4, 4, 3, 3) * 127).astype(np.int8), 1 / 16, np.uint8(128)

    def nodes(w, x):
        y = w("QuantizeLinear", x, scale, zero)
        y = w("QLinearConv", y, scale, zero, weight, 1 / 256, np.int8(0), scale, zero)
        return w("DequantizeLinear", y, scale, zero)

    assert after(nodes) == "Quantise Dequantise Conv Quantise Dequantise"
    assert after(nodes, optimise) == "Quantise Conv Dequantise"


def test_tied_weights_are_packed_once():
    def nodes(w, x):
        weight = w.constant(floats(4, 4, 1, 1))
        return w("Conv", w("Conv", x, weight), weight)

    packed = pack_weights(read(model(nodes), DEFAULT_MAX_BYTES))
    for graph in packed, pack_weights(unpack_weights(packed)):
        first, second = graph.nodes
        assert first.attrs["filter"] is second.attrs["filter"]


def test_large_weights_lie_in_order_from_a_huge_page_on():
    weights = [floats(6, 512), floats(512, 1024), floats(1024, 16)]

    def nodes(w, x):
        return reduce(partial(w, "MatMul"), weights, x)

    graph = pack_weights(read(model(nodes), DEFAULT_MAX_BYTES))
    first, second, third = (node.attrs["filter"].packing.data for node in graph.nodes)
    assert first.ctypes.data % (2 << 20) == 0
    assert third.ctypes.data == first.ctypes.data + first.nbytes + second.nbytes
    for node, weight in zip(unpack_weights(graph).nodes, weights, strict=True):
        assert np.array_equal(node.attrs["weight"], weight.T)
