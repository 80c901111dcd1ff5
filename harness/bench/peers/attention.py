from functools import partial

from ...trial import Trial
from . import PeerCall
from .libraries import torch_on


def _torch(trial: Trial, threads: int) -> PeerCall:
    torch, options, (q, k, _) = torch_on(threads), trial.kwargs, trial.args
    mask = options.get("mask")
    return partial(
        torch.nn.functional.scaled_dot_product_attention, *map(torch.from_numpy, trial.args),
        attn_mask=None if mask is None else torch.from_numpy(mask), scale=options.get("scale"),
        is_causal=options.get("causal", False), enable_gqa=q.shape[:-2] != k.shape[:-2],
    )  # fmt: skip


PEERS = {"PyTorch": _torch}
