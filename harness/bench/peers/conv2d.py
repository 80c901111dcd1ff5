from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from ...memory import aligned
from ...operators.convolutions.references import ConvTrial
from . import NO_REORDERS, PeerCall
from .activations import POST_OPS, in_onnx, then_in_torch
from .libraries import fastest, onnx_model, onnx_runtime, onnx_session, openvino, torch_on


def _torch(trial: ConvTrial, threads: int) -> PeerCall | None:
    layer = trial.layer
    if "out_quant" in layer:
        return None
    torch = torch_on(threads)
    x, weight, bias = map(torch.from_numpy, (trial.args[0], layer["weight"], layer["bias"]))
    if layer["layout"] == "NHWC":
        x, weight = x.permute(0, 3, 1, 2), weight.contiguous(memory_format=torch.channels_last)
    stride, padding = layer["stride"], layer["padding"][:2]
    rest = layer["dilation"], layer["groups"]
    run = partial(torch.conv2d, x, weight, bias, stride, padding, *rest)
    runs = [then_in_torch(torch, run, layer["activation"])]
    if torch.backends.mkldnn.is_available():  # as `torch.compile` runs frozen weights
        geometry, mkldnn = (padding, stride, *rest), torch.ops.mkldnn
        packed = mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
        convolve = mkldnn._convolution_pointwise.default
        run = partial(convolve, x, packed, bias, *geometry, *POST_OPS[layer["activation"]])
        # On packed weights, its result always has the channels last.
        runs.append(run if layer["layout"] == "NHWC" else lambda: run().contiguous())
    return fastest(runs)


def _model(trial: ConvTrial) -> bytes:
    from onnx import helper

    layer, (x,), out = trial.layer, trial.args, trial.kwargs["out"]
    constants = {"weight": layer["weight"], "bias": layer["bias"]}
    operator, names = "Conv", ["weight", "bias"]
    if "out_quant" in layer:
        for name, array in {"input": x, "weight": layer["weight"], "out": out}.items():
            quant = layer[f"{name}_quant"]
            constants[f"{name}_scale"] = np.array(quant.scale, np.float32)
            constants[f"{name}_zero"] = np.full(
                np.shape(quant.scale), quant.zero_point, array.dtype
            )
        operator = "QLinearConv"
        names = ["input_scale", "input_zero", "weight", "weight_scale", "weight_zero"]
        names += ["out_scale", "out_zero", "bias"]
    attributes: dict[str, Any] = {
        "strides": layer["stride"], "dilations": layer["dilation"], "pads": layer["padding"],
        "group": layer["groups"],
    }  # fmt: skip
    first, last = ("planar", "convolved") if layer["layout"] == "NHWC" else ("x", "out")
    nodes = [helper.make_node(operator, [first, *names], [last], **attributes)]
    if layer["activation"]:
        nodes[0].output[0] = "sums"
        nodes += in_onnx(layer["activation"], "sums", last)
    if layer["layout"] == "NHWC":  # it folds these into its own changes of layout
        nodes.insert(0, helper.make_node("Transpose", ["x"], [first], perm=(0, 3, 1, 2)))
        nodes.append(helper.make_node("Transpose", [last], ["out"], perm=(0, 2, 3, 1)))
    return onnx_model(nodes, {"x": x}, constants, out)


def _onnx_runtime(trial: ConvTrial, threads: int) -> PeerCall:
    inputs, outputs = {"x": trial.args[0]}, {"out": trial.kwargs["out"]}
    return onnx_runtime(trial, _model(trial), inputs, outputs, threads)


def _without_reorders(trial: ConvTrial, threads: int) -> PeerCall | None:
    """The layer as ONNX Runtime runs it inside a network, which changes layout only at its ends."""
    import onnx

    if trial.new_result or trial.layer["activation"]:
        return None
    with NamedTemporaryFile(suffix=".onnx") as file:
        onnx_session(_model(trial), threads, optimized_model_filepath=file.name)
        model = onnx.load(file.name)
    graph = model.graph
    (conv,) = (node for node in graph.node if node.op_type.endswith("Conv"))
    # One run of the whole gives the layer's input and output in their inner layout.
    ends = conv.input[0], conv.output[0]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in ends if name != "out")
    session = onnx_session(model.SerializeToString(), threads)
    x, out = map(aligned, session.run(ends, {"x": trial.args[0]}))
    conv.input[0], conv.output[0] = "x", "out"
    constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    lone = onnx_model([conv], {"x": x}, constants, out)
    return onnx_runtime(trial, lone, {"x": x}, {"out": out}, threads)


def _openvino(trial: ConvTrial, threads: int) -> PeerCall | None:
    if "out_quant" in trial.layer:
        return None
    return openvino(trial, _model(trial), {"x": trial.args[0]}, threads)


PEERS = {
    "PyTorch": _torch,
    "ONNX Runtime": _onnx_runtime,
    "OpenVINO": _openvino,
    NO_REORDERS: _without_reorders,
}
