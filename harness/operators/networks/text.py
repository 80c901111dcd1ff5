"""Feeds text models whose inputs have the names that Hugging Face's exporters give them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ukern.core.arrays import Array
from ukern.networks.tensors import Port

KINDS = "encoder", "decoder"  # of the built-in networks
STORAGES = "float32", "int8", "4bit"
PAST, PRESENT = "past_key_values.", "present."
FEW_TOKENS = 32  # that every vocabulary has

Feeds = dict[str, Array]
Run = Callable[[Feeds], Mapping[str, Array]]


def has_cache(ports: Sequence[Port]) -> bool:
    return any(port.name.startswith(PAST) for port in ports)


def vocabulary(proto: Any) -> int:
    """The rows of the table that `input_ids` picks from."""
    rows = {tensor.name: tensor.dims[0] for tensor in proto.graph.initializer if tensor.dims}
    ids = {"input_ids"}
    for node in proto.graph.node:
        if node.op_type in ("Cast", "Identity", "Reshape") and node.input[0] in ids:
            ids.update(node.output)
        elif node.op_type.startswith("Gather") and node.input[1] in ids:
            return int(rows.get(node.input[0], FEW_TOKENS))
    return FEW_TOKENS


def _cache(port: Port, batch: int, length: int) -> Array:
    shape: Any = port.shape
    if len(shape or ()) != 4 or not all(isinstance(n, int) for n in shape[1::2]):
        raise ValueError(f"input {port.name!r} must be (batch, heads, length, size), not {shape}")
    values = np.random.default_rng(list(port.name.encode())).standard_normal
    return values((batch, shape[1], length, shape[3])).astype(port.dtype)


def feeds(ports: Sequence[Port], ids: Array, past: int = 0, cache: Feeds | None = None) -> Feeds:
    """For (batch, length) tokens that follow `past` others, whose cache is seeded unless given."""
    batch, length = ids.shape
    known = {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + length), int),
        "token_type_ids": np.zeros_like(ids),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
    }
    made = dict(cache or {})
    for port in ports:
        if port.name in known:
            made[port.name] = known[port.name].astype(port.dtype)
        elif not port.name.startswith(PAST):
            raise ValueError(f"input {port.name!r} is none of {[*known, PAST + '*']}")
        elif not cache:
            made[port.name] = _cache(port, batch, past)
    return made


def generate(run: Run, ports: Sequence[Port], ids: Array, prompt: int) -> Iterator[Array]:
    """Each step's first output. The tokens are given, so that every runtime has the same work."""
    cache: Feeds = {}
    past = 0
    for end in range(prompt, ids.shape[1] + 1):
        outputs = run(feeds(ports, ids[:, past:end], past, cache))
        cache = {PAST + k[len(PRESENT) :]: y for k, y in outputs.items() if k.startswith(PRESENT)}
        past = end
        yield next(iter(outputs.values()))
