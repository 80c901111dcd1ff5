"""What the tests of exported functions share."""

import subprocess

import numpy as np

import ukern
from ukern.harness.operators.network import listed
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port

STRICT = "CFLAGS=-O1 -Wall -Wextra -pedantic -Werror"
# What would end a comment or a string, continue a line, or be read by a preprocessor or by Template.
HOSTILE = 'x*/ "); ??/ $name %s #include HEADER\n#error é\u202e \\'


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def save_mixed_model(path):
    """Winograd, 8 bits, a resize, a lookup and attention, in a batch. Returns inputs for it, by name."""
    w, rng, f4 = Writer(23), np.random.default_rng(0), np.dtype("f4")

    def floats(*shape):
        return (rng.uniform(-1, 1, shape) / np.prod(shape[1:]) ** 0.5).astype(f4)

    def rounded(x):
        return w(
            "DequantizeLinear", w("QuantizeLinear", x, 1 / 64, np.uint8(128)), 1 / 64, np.uint8(128)
        )

    x = w("Relu", w("Conv", "int", floats(24, 16, 3, 3), floats(24), pads=[1] * 4))
    x = w("Resize", x, "", np.array([1, 1, 1.5, 1.5], f4), mode="linear")
    codes = w(
        "DequantizeLinear", rng.integers(-127, 128, (56, 24, 1, 1), "i1"), 1 / 512, np.int8(0)
    )
    taps = w("DequantizeLinear", rng.integers(-9, 9, (20, 56, 3, 3), "i1"), 1 / 512, np.int8(0))
    x = rounded(w("Conv", rounded(w("Conv", rounded(x), codes)), taps, pads=[1] * 4))
    w("GlobalAveragePool", x, output="__proto__")
    rows = w("Gather", floats(50, 2, 16), HOSTILE, output=f"lookup {HOSTILE}")
    heads = w("Transpose", rows, perm=[0, 2, 1, 3])
    w("Attention", heads, heads, heads, output="INT")
    ports = Port("int", ("batch", 16, 12, "width"), f4), Port(HOSTILE, ("batch", 7), np.dtype("i8"))
    proto = w.model(ports, [Port(name, None, f4) for name in ("__proto__", "INT")])
    path.write_bytes(proto.SerializeToString())
    return {"int": rng.standard_normal((2, 16, 12, 14), f4), HOSTILE: rng.integers(-50, 50, (2, 7))}


SHAPES = "--shape", "int=2,16,12,14"


def library_outputs(path, inputs):
    return listed(ukern.load(path, threads=1).run(inputs))


def assert_near(outputs, expected):
    """For another ISA, whose floats may round otherwise, and so now and then move an 8-bit value."""
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(np.ravel(output), wanted.ravel(), atol=2e-4, rtol=1e-5)
