"""ukern.transpose on the shapes that take its different data flows."""

import numpy as np
import pytest

import ukern
from ukern.core.target import host
from ukern.harness.memory import aligned, random_array

vectors = pytest.mark.skipif(not host().usable("shuffle", "x8"), reason="needs a vector ISA")


@pytest.fixture
def small_caches(with_caches):
    """Makes a megabyte a large array."""
    with_caches(l1=16 << 10, l2=64 << 10, l3=256 << 10)


def run(x, axes, past_line=0, threads=1):
    expected = x.transpose(axes)
    memory = aligned(np.zeros(x.nbytes + 64, np.uint8), past_line)
    out = memory[: x.nbytes].view(x.dtype).reshape(expected.shape)
    plan = ukern.plan(ukern.transpose, x, axes, out=out, threads=threads)
    assert np.array_equal(plan(), expected)
    assert not memory[x.nbytes :].any()
    return plan


@vectors
@pytest.mark.usefixtures("small_caches")
@pytest.mark.parametrize("past_line", [0, 1, 4, 16])
@pytest.mark.parametrize("shape", [(512, 1088), (601, 1051), (50, 3000)], ids=str)
@pytest.mark.parametrize(("dtype", "pixel"), [("u1", ()), ("u1", (3,)), ("u4", ())])
def test_streaming_needs_no_alignment(dtype, pixel, shape, past_line):
    x = random_array((shape[0] + 14 * (not pixel), shape[1], *pixel), dtype)
    for threads in 1, 3:
        assert run(x, (1, 0, 2)[: x.ndim], past_line, threads).kernels[0].endswith("_stream")


@vectors
@pytest.mark.usefixtures("small_caches")
@pytest.mark.parametrize("past_line", [0, 1, 16])
@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 150, 256), (1, 2, 0)), ((150, 256, 3), (2, 0, 1))]
)
def test_large_images_change_layout_at_any_alignment(shape, axes, past_line):
    assert "_shuffle_" in run(random_array(shape, "u2"), axes, past_line).kernels[0]


def test_a_rotated_rgb_image_takes_the_24_bit_kernels_and_no_copy():
    plan = run(np.rot90(random_array((90, 160, 3), "u1")), (0, 1, 2))
    assert [name[:16] for name in plan.kernels] == ["uk_x24_transpose"]
    assert plan.workspace_bytes == 0


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_thin_matrices_stay_inside_their_arrays(dtype):
    for short in range(1, 20):
        run(random_array((short, 203), dtype), (1, 0))
        run(random_array((203, short), dtype), (1, 0))


@pytest.mark.parametrize("dtype", ["?", "c16", ">c8", "S5", "U3", "V70", "M8[s]", "u1,<f4,>i2"])
def test_any_plain_dtype_keeps_its_bytes(dtype):
    size = np.dtype(dtype).itemsize
    raw = random_array((19, 23, size), "u1")
    result = ukern.transpose(raw.view(dtype)[..., 0])
    assert result.dtype == dtype
    assert result.tobytes() == raw.transpose(1, 0, 2).tobytes()


def test_a_matrix_transposes_onto_itself():
    x = random_array((100, 100), "u4")
    expected = x.T.copy()
    assert np.array_equal(ukern.transpose(x, out=x), expected)
