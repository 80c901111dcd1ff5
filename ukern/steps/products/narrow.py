"""Lets kernels without an 8-bit dot product sum in int16, where the weights prove that exact.

Weights of one sign that add up to at most 128 in size give, times any bytes, a sum that fits int16.
The few that break this are cut down, and the driver adds the excess by itself.
"""

import numpy as np

from ...core.arrays import INT8, INT32, Array
from ...core.target import Target

LIMIT = 128
WEIGHTS_PER_EXCESS = 512  # adding one takes about as long as narrow sums save on half that many
NO_EXCESS = np.array([[2**31 - 1, 0, 0]], INT32)  # this row ends every list


def gains_by_narrowing(target: Target) -> bool:
    capabilities = target.best("gemm", "u8s8")[0].capabilities
    return "byte_pairs" in capabilities and "dot" not in capabilities


def _cut(weights: Array, steps: int) -> Array | None:
    """Cuts (K, N) weights down in place, and returns the excess; unless there is too much of it."""
    # A lane of int16 sums over axes 1 and 3.
    lanes = weights.reshape(-1, steps, 2, 2, weights.shape[1])
    sums, sizes = (
        values.sum(1, np.int16).sum(2, np.int16) for values in (lanes, np.abs(lanes).view(np.uint8))
    )
    over = np.flatnonzero(sizes + np.abs(sums) > 2 * LIMIT)  # twice the sum of the heavier sign
    if over.size * WEIGHTS_PER_EXCESS > weights.size:
        return None
    group, half, column = (i[:, None] for i in np.unravel_index(over, sums.shape))
    k = 4 * steps * group + 2 * half + np.array([0, 1, 4, 5][: 2 * steps])
    whole = weights[k, column].astype(INT32)
    positive, negative = (
        np.diff(np.maximum(sign * whole, 0).cumsum(1).clip(max=LIMIT), prepend=0)
        for sign in (1, -1)
    )
    weights[k, column] = kept = positive - negative
    entries = np.stack(np.broadcast_arrays(column, k, whole - kept), -1)[whole != kept]
    return np.concatenate(
        [entries[np.argsort(entries[:, 0], kind="stable")], NO_EXCESS], dtype=INT32
    )


def narrowed(weights: Array) -> tuple[Array, int, Array]:
    """From int8 of shape (K, N): what the kernel gets, its `b_narrow`, and rows of uk_excess."""
    padded = np.zeros((-(-len(weights) // 8) * 8, weights.shape[1]), INT8)
    padded[: len(weights)] = weights
    for steps in 2, 1:
        if (excess := _cut(padded, steps)) is not None:
            return padded[: len(weights)], steps, excess
    return weights, 0, NO_EXCESS
