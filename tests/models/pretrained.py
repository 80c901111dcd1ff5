"""Pretrained classifiers as users would export and quantise them, cached under build/models/."""

import sys
from functools import cache
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

CACHE = Path(__file__).parents[2] / "build" / "models"
MODELS = {
    "v2": "mobilenetv2_100.ra_in1k",
    "v3l": "mobilenetv3_large_100.ra_in1k",
    "v3s": "mobilenetv3_small_100.lamb_in1k",
}
LARGER = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
}
# Those that scikit-image ships; its others are downloads.
PHOTOGRAPHS = (
    "astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png",
    "clock_motion.png", "coins.png", "brick.png", "grass.png", "hubble_deep_field.jpg", "ihc.png",
)  # fmt: skip


def photograph_path(name):
    import skimage

    return Path(skimage.__file__).parent / "data" / name


@cache
def photographs():
    """(12, 3, 224, 224), normalised as for ImageNet."""
    from PIL import Image, ImageOps

    images = [Image.open(photograph_path(name)).convert("RGB") for name in PHOTOGRAPHS]
    pixels = np.stack([ImageOps.fit(image, (224, 224)) for image in images]) / 255
    pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


@cache
def timm():
    # timm imports torchvision for its data loading, and torchvision does not suit the CPU PyTorch.
    parts = ("", ".transforms", ".transforms.functional", ".ops", ".ops.misc", ".datasets",
             ".models", ".models.feature_extraction")  # fmt: skip
    import torch._dynamo
    import torch.onnx  # noqa: F401

    stand_ins = {f"torchvision{part}": MagicMock() for part in parts}
    stand_ins["torchvision.ops.misc"].FrozenBatchNorm2d = type("FrozenBatchNorm2d", (), {})
    stand_ins["torchvision.transforms"].RandomCrop = object
    sys.modules.update(stand_ins)
    try:
        import timm
    finally:
        for name in stand_ins:
            del sys.modules[name]
    return timm


def export(module, path, dynamo):
    """With a dynamic batch. The dynamo exporter puts the weights in a second file."""
    import torch

    options = {"input_names": ["input"], "output_names": ["logits"], "verbose": False}
    if dynamo:
        options["dynamic_shapes"] = ({0: torch.export.Dim("batch")},)
    else:
        options |= {"opset_version": 17, "dynamic_axes": {"input": {0: "batch"}}}
    torch.onnx.export(module.eval(), (torch.zeros(2, 3, 224, 224),), path, dynamo=dynamo, **options)


def quantise(source, target, form="QDQ", activations="QUInt8", per_channel=True):
    from onnxruntime import quantization as q

    class Reader(q.CalibrationDataReader):
        feeds = iter([{"input": image[None]} for image in photographs()])

        def get_next(self):
            return next(self.feeds, None)

    q.quantize_static(
        source, target, Reader(), quant_format=q.QuantFormat[form], per_channel=per_channel,
        activation_type=q.QuantType[activations], weight_type=q.QuantType.QInt8,
    )  # fmt: skip


def _cached(name, write):
    path, done = CACHE / f"{name}.onnx", CACHE / f"{name}.done"
    if not done.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        write(path)
        done.touch()
    return path


def exported(name, dynamo=False):
    def write(path):
        export(timm().create_model((MODELS | LARGER)[name], pretrained=True), path, dynamo)

    return _cached(name + "_dynamo" * dynamo, write)


def quantised(name, form="QDQ", activations="QUInt8", per_channel=True):
    options = form, activations, per_channel
    suffix = f"_{form}_{activations}{'_per_tensor' * (not per_channel)}".lower()
    return _cached(name + suffix, lambda path: quantise(exported(name), path, *options))


def onnx_runtime(model, x, optimised=True):
    """Its outputs by name, for a path or a serialised model."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 3
    if not optimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {session.get_inputs()[0].name: x}), strict=True))
