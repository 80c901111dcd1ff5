"""Small networks with seeded weights, as four exporters write them, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest
from pretrained import onnx_runtime, timm

import ukern

STAGES, SIDE = {"depths": (1, 1, 1, 1)}, {"img_size": 64}
TIMM = {
    "convit_tiny": SIDE | {"depth": 2, "local_up_to_layer": 1},
    "convnextv2_atto": STAGES,
    "edgenext_xx_small": {"depths": (1, 2, 2, 2)},
    "efficientvit_b0": {},
    "ghostnet_050": {},
    "levit_128s": SIDE | {"depth": (1, 1, 1)},
    "maxvit_pico_rw_256": SIDE | STAGES,
    "mobilevitv2_050": {},
    "resnest14d": {},
    "swin_tiny_patch4_window7_224": SIDE | {"window_size": 4, "depths": (2, 1, 1, 1)},
    "test_efficientnet_gn": {},
    "test_nfnet": {},
    "test_vit": SIDE,
    "tf_mixnet_s": {},
    "xcit_nano_12_p16_224": SIDE | {"depth": 1},
}
LAYER = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
LAYER |= {"num_hidden_layers": 1, "vocab_size": 100, "pad_token_id": 0, "use_cache": False}
TRANSFORMERS = {
    "bert": LAYER,
    "deberta-v2": LAYER | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "dinov2": LAYER | {"image_size": 96, "patch_size": 16},
    "gpt2": LAYER,
    "llama": LAYER | {"num_key_value_heads": 1},
    "modernbert": LAYER | {"num_hidden_layers": 2},
    "segformer": {"depths": [1] * 4, "hidden_sizes": [8, 16, 40, 64]},
    "swinv2": {"image_size": 64, "embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
}  # fmt: skip
# That exporter takes ten times as long.
BY_DYNAMO = ["bert", "convnextv2_atto", "llama", "segformer", "test_efficientnet_gn", "test_nfnet"]


def check(path, x):
    model = ukern.load(path)
    results = model.run({model.inputs[0].name: x})
    for name, expected in onnx_runtime(path, x).items():
        assert (results[name].shape, results[name].dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(results[name], expected, 0, 1e-4 * np.abs(expected).max())


def network(name):
    """With an input for it."""
    import torch
    import transformers

    torch.manual_seed(0)
    image = torch.randn(2, 3, 64, 64)
    if name in TIMM:
        return timm().create_model(name, num_classes=10, **TIMM[name]), image

    class Features(torch.nn.ModuleList):
        def forward(self, x):
            mask = {} if x.is_floating_point() else {"attention_mask": (x != 0).long()}
            return self[0](x, **mask).last_hidden_state

    config = transformers.AutoConfig.for_model(name, **TRANSFORMERS[name])
    model, tokens = transformers.AutoModel.from_config(config), torch.randint(1, 100, (2, 12))
    tokens[1, 9:] = 0
    return Features([model]), image if model.main_input_name == "pixel_values" else tokens


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "dynamo"),
    [*[(n, False) for n in TIMM | TRANSFORMERS], *[(n, True) for n in BY_DYNAMO]],
)
def test_from_pytorch(name, dynamo, tmp_path):
    import torch

    (module, x), path = network(name), tmp_path / "model.onnx"
    options = {"dynamo": dynamo, "opset_version": None if dynamo else 17, "verbose": False}
    with torch.no_grad():
        for weight in module.eval().parameters():
            if weight.ndim < 2 or not weight.any():  # gains of 1 and biases of 0 would hide faults
                weight += torch.randn_like(weight) / 10
        torch.onnx.export(module, (x,), path, **options)
    check(path, x.numpy())


@pytest.mark.parametrize("exporter", ["keras", "paddle"])
@pytest.mark.parametrize("kind", ["segmenter", "text"])
def test_from_keras_and_paddle(exporter, kind):
    path = Path(__file__).parent / "exported" / f"{exporter}_{kind}.onnx"
    ((_, shape, dtype),) = ukern.load(path).inputs
    check(path, np.random.default_rng(0).uniform(0, 6, (3, *shape[1:])).astype(dtype))
