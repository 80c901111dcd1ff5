"""FixedPoint against gemmlowp itself, from Debian's libgemmlowp-dev."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ukern

pytestmark = [
    pytest.mark.host,
    pytest.mark.skipif(
        not (Path("/usr/include/gemmlowp").exists() and shutil.which("c++")),
        reason="needs libgemmlowp-dev and a C++ compiler",
    ),
]


def test_fixed_point_has_gemmlowps_bits(tmp_path):
    source, library = Path(__file__).with_name("gemmlowp_product.cc"), tmp_path / "product.so"
    flags = ["-shared", "-fPIC", "-w", "-DGEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK"]
    subprocess.run(["c++", *flags, source, "-o", library], check=True)
    product, rng = ctypes.CDLL(library).product, np.random.default_rng(0)

    # With a multiplier of one half and small sums, both roundings meet ties of either sign.
    stages = [(1234567890, 16, 128), (2**30, 1, 128), (2**30, 3, 7), (2**31 - 1, 0, 100)]
    stages += [
        (2**31 - 1, 31, 9),
        (0, 5, 3),
        *((int(m), 9, 128) for m in rng.integers(2**31, size=20)),
    ]
    unsaturated = 0
    for stage in stages:
        for m, k, n in (7, 384, 96), (70, 1, 33), (1, 5, 200), (33, 70, 1):
            spread = 128 if stage[1] > 5 else 6
            a, b = (rng.integers(128 - spread, 128 + spread, (r, k), np.uint8) for r in (m, n))
            zeros = [128 + int(z) for z in rng.integers(-2, 3, 2)]
            bias = rng.integers(-40, 40, m, np.int32) << 24 * (stage[1] == 31)
            theirs = np.empty((n, m), np.uint8)
            product(
                *(ctypes.c_void_p(x.ctypes.data) for x in (a, b, bias, theirs)),
                m,
                k,
                n,
                *zeros,
                *stage,
            )
            ours = np.empty((n, m), np.uint8)
            ukern.qmatmul(a, b.T, *zeros, ukern.FixedPoint(*stage), bias=bias[:, None], out=ours.T)
            np.testing.assert_array_equal(ours, theirs)
            unsaturated += np.count_nonzero((ours > 0) & (ours < 255))
    assert unsaturated > 40_000
