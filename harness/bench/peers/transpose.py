from functools import partial

import numpy as np

from ...trial import Trial
from . import PeerCall
from .libraries import torch_on


def _numpy(trial: Trial, threads: int) -> PeerCall:
    x, axes = trial.args
    if trial.new_result:
        return lambda: x.transpose(axes).copy()
    return partial(np.copyto, trial.kwargs["out"], x.transpose(axes))


def _opencv(trial: Trial, threads: int) -> PeerCall | None:
    import cv2

    cv2.setNumThreads(threads)
    (x, axes), out = trial.args, trial.kwargs["out"]
    if x.ndim > 3 or x.dtype.name not in ("uint8", "uint16", "int32", "float32", "float64"):
        return None
    into = () if trial.new_result else (out,)
    pixels = x.ndim == 2 or (x.ndim == 3 and x.shape[2] <= 4)
    if pixels and axes == (1, 0, 2)[: x.ndim] and x[0].flags.c_contiguous and x.strides[0] > 0:
        return partial(cv2.transpose, x, *into)
    if pixels and axes == (0, 1, 2)[: x.ndim] and np.rot90(x, -1).flags.c_contiguous:
        return partial(cv2.rotate, np.rot90(x, -1), cv2.ROTATE_90_COUNTERCLOCKWISE, *into)
    if pixels and axes == (2, 0, 1) and x.flags.c_contiguous:
        return partial(cv2.split, x, *map(list, into))
    if axes == (1, 2, 0) and len(x) <= 4 and x.flags.c_contiguous:
        return partial(cv2.merge, list(x), *into)
    return None


def _torch(trial: Trial, threads: int) -> PeerCall | None:
    (x, axes), torch = trial.args, torch_on(threads)
    if min(x.strides) < 0:
        return None
    tensor = torch.from_numpy(x)
    if trial.new_result:  # `contiguous` would not copy what is already in order
        return lambda: tensor.permute(axes).clone(memory_format=torch.contiguous_format)
    return partial(torch.from_numpy(trial.kwargs["out"]).copy_, tensor.permute(axes))


PEERS = {"NumPy": _numpy, "OpenCV": _opencv, "PyTorch": _torch}
