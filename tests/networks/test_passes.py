"""Each pass alone: what it leaves of the graph, and that the results stay the evaluator's."""

from functools import partial, reduce

import numpy as np
import pytest
from small_models import IMAGE, answer, assert_close, conv, floats, model, quantised_conv, rounded

import ukern
from ukern.networks.bounds import DEFAULT_MAX_BYTES, Budget
from ukern.networks.model import Model
from ukern.networks.onnx.importer import read
from ukern.networks.passes import PASSES
from ukern.networks.passes.folding import fold_padding
from ukern.networks.passes.packing import filters, pack_weights, unpack_weights
from ukern.networks.shaping import with_shapes

X = floats(*IMAGE) * 4


def names(graph):
    return " ".join(node.op.name for node in graph.nodes)


def rewritten(nodes, *passes):
    """The graph after only these passes. It is packed and run with no other."""
    proto = model(nodes)
    graph = read(proto, DEFAULT_MAX_BYTES)
    for name in passes:
        graph = PASSES[name](graph)
    assert_close(Model(graph, 1, DEFAULT_MAX_BYTES)(X), answer(proto, X))
    return graph


def after(nodes, *passes):
    return names(rewritten(nodes, *passes))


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
    assert after(lambda w, x: tail(w, conv(w, x)), "fold_normalisation") == "Conv"


def test_a_bias_folds_into_a_product():
    def nodes(w, x):
        return w("Add", w("MatMul", x, floats(6, 5)), floats(5))

    assert after(nodes, "fold_normalisation") == "Dense"


@pytest.mark.parametrize(
    ("tail", "left"),
    [
        (lambda w, y: w("Mul", y, floats(6)), "Conv Mul"),
        (lambda w, y: w("Add", y, floats(1, 1, 4, 1, 1)), "Conv Add"),
        (lambda w, y: w("Add", normalised(w, y), y), "Conv ChannelAffine Add"),
    ],
)
def test_what_is_not_by_channel_or_is_needed_twice_does_not_fold(tail, left):
    assert after(lambda w, x: tail(w, conv(w, x)), "fold_normalisation") == left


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
    assert after(spelling, "find_swishes") == "HardSwish"


@pytest.mark.parametrize(
    "lookalike",
    [
        lambda w, x: w("Mul", x, w("HardSigmoid", x)),
        lambda w, x: w("Div", w("Mul", x, relu6(w, x)), 5.0),
        lambda w, x: w("Mul", w("Relu", x), w("HardSigmoid", x, alpha=1 / 6)),
    ],
)
def test_lookalikes_are_not_taken_for_hard_swish(lookalike):
    assert "HardSwish" not in after(lookalike, "find_swishes")


def test_constants_of_one_element_become_scalars_unless_they_add_axes():
    def nodes(w, x):
        return w("Mul", w("Add", x, np.float32([[3]])), np.ones([1] * 5, np.float32))

    graph = rewritten(nodes, "squeeze_scalars")
    assert sorted(value.ndim for value in graph.constants.values()) == [0, 5]


@pytest.mark.parametrize("swapped", [False, True])
def test_silu_is_found_only_where_the_gate_is_of_the_same_tensor(swapped):
    def nodes(w, x):
        gated = w("Mul", *[x, w("Sigmoid", x)][:: -1 if swapped else 1])
        return w("Mul", x, w("Sigmoid", gated))

    assert after(nodes, "find_swishes") == "Silu Sigmoid Mul"


def test_a_sigmoid_that_is_needed_anyway_stays_a_gate():
    def nodes(w, x):
        return w("Add", w("Mul", x, gate := w("Sigmoid", x)), gate)

    assert after(nodes, "find_swishes") == "Sigmoid Mul Add"


def test_a_hard_sigmoid_is_found_where_it_is_spelled_out():
    assert after(lambda w, x: w("Div", relu6(w, x), 6.0), "find_swishes") == "HardSigmoid"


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
    graph, _ = with_shapes(read(proto, DEFAULT_MAX_BYTES), [IMAGE], Budget(DEFAULT_MAX_BYTES))
    assert names(fold_padding(graph)) == left
    assert_close(ukern.load(proto)(X), answer(proto, X))  # planning does nothing else to this graph


def test_transposes_between_layers_cancel():
    def nodes(w, x):
        y = w("Transpose", conv(w, x), perm=[0, 2, 3, 1])
        y = w("Mul", y, w("ReduceMean", w("Add", y, floats(4)), [1, 2]))
        return conv(w, w("Transpose", w("Pad", y, [0, 1, 0, 0, 0, 0, 2, 0]), perm=[0, 3, 1, 2]))

    assert after(nodes, "sink_transposes") == "Conv Add ReduceMean Mul Pad Conv"


def test_quantisation_moves_up_past_what_only_moves_elements():
    def nodes(w, x):
        return rounded(w, w("Flatten", w("MaxPool", x, kernel_shape=[2, 2])))

    assert after(nodes, "hoist_quantise") == "Quantise MaxPool Flatten Dequantise"


@pytest.mark.parametrize(
    ("middle", "op"),
    [
        (quantised_conv, "Conv"),
        (lambda w, x: w("Relu", quantised_conv(w, x)), "Conv Lookup"),
        (lambda w, x: w("Add", x, x), "QuantisedAdd"),
        (lambda w, x: w("Mul", x, x), "QuantisedMul"),
        (lambda w, x: w("AveragePool", x, kernel_shape=[2, 2]), "AveragePool"),
    ],
)
def test_an_operator_between_quantisations_becomes_8_bit(middle, op):
    def nodes(w, x):
        return rounded(w, middle(w, rounded(w, x)), zero=100)

    assert after(nodes, "group_quantised") == f"Quantise {op} Dequantise"


def test_only_layers_that_the_file_leaves_in_float_get_float_weights():
    def nodes(w, x):
        return quantised_conv(w, rounded(w, quantised_conv(w, rounded(w, x))))

    graph = rewritten(nodes, "group_quantised", "dequantise_weights")
    weights = [node.op.weight.dtype for node in graph.nodes if node.op.name == "Conv"]
    assert weights == [np.int8, np.float32]


def test_the_hard_swish_diamond_is_one_table_with_its_inner_rounding():
    def nodes(w, x):
        x = rounded(w, x)
        return rounded(w, w("Mul", x, rounded(w, w("HardSigmoid", x, alpha=1 / 6), 1 / 4, 0)))

    assert after(nodes, "make_tables") == "Quantise Lookup Dequantise"


def test_the_operator_form_reads_as_the_qdq_form_does():
    weight, scale, zero = (floats(4, 4, 3, 3) * 127).astype(np.int8), 1 / 16, np.uint8(128)

    def nodes(w, x):
        y = w("QuantizeLinear", x, scale, zero)
        y = w("QLinearConv", y, scale, zero, weight, 1 / 256, np.int8(0), scale, zero)
        return w("DequantizeLinear", y, scale, zero)

    assert after(nodes) == "Quantise Dequantise Conv Quantise Dequantise"
    assert after(nodes, *PASSES) == "Quantise Conv Dequantise"


def test_tied_weights_are_packed_once():
    def nodes(w, x):
        weight = w.constant(floats(4, 4, 1, 1))
        return w("Conv", w("Conv", x, weight), weight)

    packed = pack_weights(read(model(nodes), DEFAULT_MAX_BYTES))
    for graph in packed, pack_weights(unpack_weights(packed)):
        first, second = graph.nodes
        assert first.op.filter is second.op.filter is not None


def test_unpacking_gives_the_weights_back():
    weights = [floats(6, 512), floats(512, 1024), floats(1024, 16)]

    def nodes(w, x):
        return reduce(partial(w, "MatMul"), weights, x)

    graph = pack_weights(read(model(nodes), DEFAULT_MAX_BYTES))
    assert len(filters(graph)) == 3
    for node, weight in zip(unpack_weights(graph).nodes, weights, strict=True):
        assert np.array_equal(node.op.weight[:, :, 0, 0], weight.T)
