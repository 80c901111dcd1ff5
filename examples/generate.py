"""Answers a question with SmolLM2, a token at a time: generate.py QUESTION

The first run downloads the model and exports it to smollm/, with torch and transformers.
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import ukern

FOLDER, MOST_TOKENS = Path("smollm"), 200

if not (FOLDER / "tokenizer.json").exists():
    from export_decoder import export

    export("HuggingFaceTB/SmolLM2-135M-Instruct", FOLDER)

model = ukern.load(FOLDER / "model.onnx")
tokenizer = Tokenizer.from_file(str(FOLDER / "tokenizer.json"))
ids = tokenizer.encode(f"<|im_start|>user\n{sys.argv[1]}<|im_end|>\n<|im_start|>assistant\n").ids
stream, seen = DecodeStream(skip_special_tokens=True), 0
# After the three inputs of tokens come each layer's keys and values, which start with no length.
cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in model.inputs[3:]]

for _ in range(MOST_TOKENS):
    positions = np.arange(seen, seen := seen + len(ids))
    logits, *cache = model(np.array([ids]), np.ones((1, seen), np.int64), positions[None], *cache)
    ids = [int(logits[0, -1].argmax())]
    if ids[0] == tokenizer.token_to_id("<|im_end|>"):
        break
    print(stream.step(tokenizer, ids[0]) or "", end="", flush=True)
print()
