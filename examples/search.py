"""Finds the lines of a text file that mean most nearly what a query does: search.py FILE QUERY

The first run downloads MiniLM, with huggingface_hub. It also needs tokenizers.
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import ukern

NAME = "Xenova/all-MiniLM-L6-v2"

model = ukern.load(hf_hub_download(NAME, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
tokenizer.no_padding()  # each text runs at its own length
tokenizer.enable_truncation(256)


def embedding(text: str) -> np.ndarray:
    ids = np.array([tokenizer.encode(text).ids])
    states = model(ids, np.ones_like(ids), np.zeros_like(ids))  # the mask, and the tokens' types
    mean = states[0].mean(0)
    return np.asarray(mean / np.linalg.norm(mean))


lines = [line for line in Path(sys.argv[1]).read_text("utf-8").splitlines() if line.strip()]
if not lines:
    sys.exit(f"{sys.argv[1]} has no text")
scores = ukern.matmul(np.stack([embedding(line) for line in lines]), embedding(sys.argv[2]))

for index in np.argsort(-scores)[:5]:
    print(f"{scores[index]:5.2f}  {lines[index]}")
