from functools import partial
from typing import Any

import numpy as np

from ..convolutions.references import ConvTrial
from . import Run
from .libraries import onnx_model, onnx_runtime, torch_on


def _torch(trial: ConvTrial, threads: int) -> Run | None:
    layer = trial.layer
    if "out_quant" in layer:
        return None
    torch = torch_on(threads)
    x, weight, bias = map(torch.from_numpy, (trial.args[0], layer["weight"], layer["bias"]))
    if layer["layout"] == "NHWC":
        x, weight = x.permute(0, 3, 1, 2), weight.contiguous(memory_format=torch.channels_last)
    geometry = layer["stride"], layer["padding"][:2], layer["dilation"], layer["groups"]
    return partial(torch.conv2d, x, weight, bias, *geometry)


def _onnx_runtime(trial: ConvTrial, threads: int) -> Run:
    from onnx import helper

    layer, (x,), out = trial.layer, trial.args, trial.kwargs["out"]
    constants = {"weight": layer["weight"], "bias": layer["bias"]}
    operator, names = "Conv", ["weight", "bias"]
    if "out_quant" in layer:
        for name, dtype in (
            ("input", x.dtype),
            ("weight", layer["weight"].dtype),
            ("out", out.dtype),
        ):
            quant = layer[f"{name}_quant"]
            constants[f"{name}_scale"] = np.array(quant.scale, np.float32)
            constants[f"{name}_zero"] = np.full(np.shape(quant.scale), quant.zero_point, dtype)
        operator = "QLinearConv"
        names = ["input_scale", "input_zero", "weight", "weight_scale", "weight_zero"]
        names += ["out_scale", "out_zero", "bias"]
    attributes: dict[str, Any] = {
        "strides": layer["stride"], "dilations": layer["dilation"], "pads": layer["padding"],
        "group": layer["groups"],
    }  # fmt: skip
    nodes = [helper.make_node(operator, ["x", *names], ["out"], **attributes)]
    if layer["layout"] == "NHWC":  # it folds these into its own changes of layout
        nodes = [
            helper.make_node("Transpose", ["x"], ["planar"], perm=(0, 3, 1, 2)),
            helper.make_node(operator, ["planar", *names], ["convolved"], **attributes),
            helper.make_node("Transpose", ["convolved"], ["out"], perm=(0, 2, 3, 1)),
        ]
    return onnx_runtime(
        onnx_model(nodes, {"x": x}, constants, out), {"x": x}, {"out": out}, threads
    )


PEERS = {"PyTorch": _torch, "ONNX Runtime": _onnx_runtime}
