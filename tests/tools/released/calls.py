"""The calls that tuning.json was written for, by the public interface of release 0.1.0."""

import numpy as np

import ukern


def planned():
    """Plans, and whatever packed weights for them."""
    ones, q = np.ones, ukern.Quant(0.5)
    for dtype, shape in ("u1", (512, 512)), ("u2", (117, 300)), ("f4", (1025, 1025)):
        yield ukern.plan(ukern.transpose, ones(shape, dtype), threads=2)
    yield ukern.plan(ukern.transpose, ones((40, 50, 6), "f4")[::2, ::2, ::2], (2, 1, 0))
    yield ukern.plan(ukern.qadd, *[ones((784, 128), "u1")] * 2, q, q, q, threads=2)
    for m, k, n in (3, 2048, 600), (200, 300, 400), (300, 4000, 1):
        for dtype in "f4", "f2", "f8":
            a, b = ones((m, k), dtype), ones((k, n), dtype)
            yield ukern.plan(ukern.matmul, a, b, threads=2)
            yield ukern.plan(ukern.matmul, a, b.T.copy().T, out=ones((n, m), dtype).T, threads=1)
        a, b = ones((m, k), "u1"), ones((k, n), "i1")
        yield ukern.plan(ukern.qmatmul, a, b, ukern.Quant(0.5, 3), q, q, threads=1)
        yield (packed := ukern.pack(b))
        yield ukern.plan(ukern.qmatmul, a, packed, threads=1)
    for layout, shape in ("NCHW", (1, 64, 56, 56)), ("NHWC", (1, 56, 56, 64)):
        for groups, size in (1, 1), (1, 3), (64, 3), (64, 5):
            for dtype, quants in ("f4", {}), ("u1", {"input_quant": q, "out_quant": q}):
                weight = ones((64, 64 // groups, size, size), "i1" if quants else "f4")
                yield (
                    conv := ukern.Conv2d(weight, padding=1, groups=groups, layout=layout, **quants)
                )
                yield ukern.plan(conv, ones(shape, dtype), threads=2)


def decisions():
    return [d for holder in planned() for d in getattr(holder, "program", holder).decisions]
