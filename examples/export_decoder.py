"""Exports a Llama-like model with its key/value cache: export_decoder.py NAME FOLDER

Inputs and outputs have optimum's names. Only the last token's logits are worked out.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache


class Step(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.net = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", use_kernels=False
        )

    def forward(self, ids, mask, positions, *past):
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        visible = (torch.arange(mask.shape[1]) <= positions[:, None, :, None]) & (
            mask[:, None, None] > 0
        )
        bias = torch.where(visible, 0.0, torch.finfo().min)
        logits = self.net(ids, bias, positions, cache, logits_to_keep=1).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(name, folder):
    step = Step(name).eval()
    config = step.net.config
    parts = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    inputs = {"input_ids": "length", "attention_mask": "total", "position_ids": "length"}
    axes = {port: {0: "batch", 1: size} for port, size in inputs.items()}
    axes |= {f"past_key_values.{part}": {0: "batch", 2: "past"} for part in parts}
    outputs = {"logits": {0: "batch"}} | {
        f"present.{part}": {0: "batch", 2: "total"} for part in parts
    }
    tokens = torch.ones(1, 3).long(), torch.ones(1, 8).long(), torch.arange(5, 8)[None]
    past = [torch.zeros(1, config.num_key_value_heads, 5, config.head_dim) for _ in parts]
    folder.mkdir(exist_ok=True)
    with torch.no_grad():
        torch.onnx.export(
            step, (*tokens, *past), folder / "model.onnx", input_names=list(axes), output_names=list(outputs),
            dynamic_axes=axes | outputs, opset_version=17, dynamo=False,
        )  # fmt: skip
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
