"""Runs pnnx's files in ncnn. That may crash on a bad conversion, so this is first tried as a program:

python ncnn_network.py STEM OUTPUTS SHAPE...
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def runner(stem: str, inputs: Sequence[Any], outputs: int, threads: int) -> Callable[[], list[Any]]:
    """In float32 throughout, with Winograd. It has no way to write into a given result."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_winograd_convolution = threads, True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise ValueError(f"ncnn cannot load {stem}")

    def run() -> list[Any]:
        with net.create_extractor() as extractor:
            for i, x in enumerate(inputs):  # a copy has the alignment that its kernels assume
                extractor.input(f"in{i}", ncnn.Mat(x[0]).clone())
            return [np.array(extractor.extract(f"out{i}")[1]) for i in range(outputs)]

    return run


if __name__ == "__main__":
    zeros = [np.zeros([*map(int, shape.split("x"))], np.float32) for shape in sys.argv[3:]]
    runner(sys.argv[1], zeros, int(sys.argv[2]), 1)()
