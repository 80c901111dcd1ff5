import copy

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from pretrained import MODELS, exported, onnx_runtime, photographs, quantised

import ukern
from ukern.harness.operators.networks.reference import evaluate
from ukern.harness.operators.networks.writing import described

# The form, the activations' type, and whether weights are quantised by channel.
FORMS = [
    ("QDQ", "QUInt8", True), ("QOperator", "QUInt8", True),
    ("QDQ", "QInt8", True), ("QOperator", "QInt8", False),
]  # fmt: skip
# V3's operator form leaves hard-swish and the mean after it in float.
ALL_INTEGER = [(name, form) for name in MODELS for form in FORMS if name == "v2" or "QDQ" in form]


def cut_out(proto, output, values):
    """The nodes that make an 8-bit tensor from the nearest of `values`, as a model."""
    needed, nodes = {output}, []
    for node in reversed(proto.graph.node):
        if node.output[0] in needed and (node.output[0] == output or node.output[0] not in values):
            nodes.insert(0, node)
            needed.update(node.input)

    def described(name):
        type = helper.np_dtype_to_tensor_dtype(values[name].dtype)
        return helper.make_tensor_value_info(name, type, values[name].shape)

    inputs = [described(name) for name in needed - {output} if name in values]
    weights = [tensor for tensor in proto.graph.initializer if tensor.name in needed]
    graph = helper.make_graph(nodes, "part", inputs, [described(output)], weights)
    return helper.make_model(graph, opset_imports=proto.opset_import)


def with_unsigned_weights(proto):
    """The same arithmetic, in a form that ONNX Runtime gets right: without VNNI, uint8 × int8 saturates."""
    proto = copy.deepcopy(proto)
    tensors = {tensor.name: tensor for tensor in proto.graph.initializer}
    for node in proto.graph.node:
        is_product = node.op_type in ("QLinearConv", "QLinearMatMul", "QGemm")
        if is_product and tensors[node.input[2]].data_type == onnx.TensorProto.UINT8:
            for i in 3, 5:  # the weights and their zero points
                shifted = numpy_helper.to_array(tensors[node.input[i]]).view("u1") ^ 128
                node.input[i] = f"{node.output[0]}/unsigned{i}"
                proto.graph.initializer.append(numpy_helper.from_array(shifted, node.input[i]))
    return proto.SerializeToString()


# Not V3-Small's operator form: there ONNX Runtime's own sum + bias wraps.
@pytest.mark.parametrize(("name", "form"), [*ALL_INTEGER, ("v3l", FORMS[1])], ids=str)
def test_each_operator_is_within_one_step_of_onnx_runtime(name, form):
    proto, x = onnx.load(quantised(name, *form)), photographs()[:2]
    tensors = [node.output[0] for node in proto.graph.node if node.op_type.startswith("Q")]
    del proto.graph.output[:]
    proto.graph.output.extend(map(helper.make_empty_tensor_value_info, tensors))
    values = onnx_runtime(with_unsigned_weights(proto), x, optimised=False) | {"input": x}
    assert len(tensors) > 60
    for tensor in tensors:
        part = ukern.load(cut_out(proto, tensor, values))
        result = part(*[values[port.name] for port in part.inputs])
        assert np.abs(result.astype(int) - values[tensor]).max() <= 1, tensor


@pytest.mark.parametrize(("name", "form"), ALL_INTEGER, ids=str)
def test_the_fused_model_has_the_bits_of_the_references_run_node_by_node(name, form):
    path, x = quantised(name, *form), photographs()[:2]
    model = ukern.load(path)
    (expected,), _ = evaluate(described(onnx.load(path), model.inputs), [x])
    assert np.array_equal(model(x, threads=1), expected)
    assert np.array_equal(model(x[:1], threads=2), expected[:1])
    assert not [kernel for kernel in ukern.plan(model, x).kernels if "f32_gemm" in kernel]
    assert model.nbytes < 0.4 * exported(name).stat().st_size


@pytest.mark.parametrize("cap", ["scalar", "sse41", "avx2", "avx512"])
def test_every_isa_gives_the_same_bits(cap, python, tmp_path):
    path, x = quantised("v3s"), photographs()[:1]
    np.save(tmp_path / "x.npy", x)
    script = f"import ukern, numpy; print(ukern.load({str(path)!r})(numpy.load('x.npy')).tolist())"
    assert python(script, UKERN_MAX_ISA=cap) == str(ukern.load(path)(x).tolist())


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("name", ["v2", "v3l"])
def test_the_error_against_float_is_no_worse_than_onnx_runtimes(name, form):
    path, x = quantised(name, form), photographs()
    logits = onnx_runtime(exported(name), x)["logits"]
    # Its own 8-bit kernels saturate on CPUs without VNNI, so it may go without them.
    theirs = [onnx_runtime(path, x, optimised)["logits"] for optimised in (True, False)]
    own, *others = (np.abs(y - logits).mean() for y in (ukern.load(path)(x), *theirs))
    assert own <= 1.1 * min(others)
