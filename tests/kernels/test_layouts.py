"""Any array that NumPy can describe gives NumPy's answer, as an input or as `out`."""

import mmap

import numpy as np
import pytest
from calls import CALLS, Q, every_call
from numpy.testing import assert_array_equal

import ukern
from ukern.core.target import host
from ukern.harness.memory import Guarded


def record_field(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def misaligned(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape)


# Each makes a writeable array with the values of x.
LAYOUTS = {
    "fortran": lambda x: x.copy("F"),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "rows reversed": lambda x: x[::-1].copy()[::-1],
    "every other": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "record field": record_field,
    "misaligned": misaligned,
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@every_call
@every_layout
@pytest.mark.parametrize("shape", [(37, 70), (1, 70), (37, 1)])
def test_an_unusual_layout_gives_numpys_answer(call, layout, shape):
    x = call.matrix(*shape)
    expected = call.expected(x)
    assert_array_equal(call(layout(x)), expected)
    out = layout(np.full_like(call(x), 99))
    assert call(x, out=out) is out
    assert_array_equal(out, expected)


@every_call
@pytest.mark.parametrize("held", [(1, 70), (37, 1), (1, 1)])
def test_a_broadcast_and_read_only_input_gives_numpys_answer(call, held):
    x = np.broadcast_to(call.matrix(*held), (37, 70))
    assert_array_equal(call(x), call.expected(x))


@every_call
def test_a_memory_mapped_file_gives_numpys_answer(call, tmp_path):
    np.save(tmp_path / "x.npy", x := call.matrix(37, 70))
    assert_array_equal(call(np.load(tmp_path / "x.npy", mmap_mode="r")), call.expected(x))


@pytest.mark.parametrize("name", ["transpose", "qadd"])
@pytest.mark.parametrize("shape", [(), (5,), (2, 1, 3, 2, 1, 2, 3, 1, 2, 2), (1,) * 64, (3, 0, 2)])
def test_any_rank_gives_numpys_answer(name, shape):
    call = CALLS[name]
    x = (np.arange(np.prod(shape, dtype=int)) % 100).astype(call.dtype).reshape(shape)
    result = call(x)
    assert_array_equal(result, call.expected(x), strict=True)
    assert isinstance(result, np.ndarray) and result.flags.c_contiguous


def test_lists_are_accepted():
    assert ukern.transpose([[1.5, 2], [3, 4]]).tolist() == [[1.5, 3], [2, 4]]
    assert ukern.qadd([1, 200], [3, 4], Q, Q, Q).tolist() == [4, 204]


def sparse(values):
    """Three rows or columns, 2³¹ bytes apart, over memory that stays untouched between them."""
    turned = values.shape[-1] == 3
    rows = values.T if turned else values
    memory = mmap.mmap(-1, 2**32 + 4096, flags=mmap.MAP_PRIVATE)
    view = np.ndarray(rows.shape, rows.dtype, memory, 0, (2**31, rows.itemsize))
    view[...] = rows
    return view.T if turned else view


@pytest.mark.host
@every_call
def test_offsets_past_32_bits_are_reached(call):
    x = call.matrix(3, 16)
    assert_array_equal(call(sparse(x)), call.expected(x))
    assert_array_equal(call(sparse(x[::-1])[::-1]), call.expected(x))
    assert_array_equal(call(x, out=sparse(np.zeros_like(call(x)))), call.expected(x))


@pytest.mark.host
def test_every_transpose_variant_reaches_past_32_bits():
    x = CALLS["transpose"].matrix(3, 40)
    variants = host().usable("transpose", "x32")
    assert variants
    for kernel in variants:
        assert_array_equal(ukern.plan(ukern.transpose, sparse(x), kernel=kernel.name)(), x.T)
        plan = ukern.plan(ukern.transpose, x.T.copy(), out=sparse(0 * x), kernel=kernel.name)
        assert_array_equal(plan(), x)


@every_call
@pytest.mark.parametrize("at_end", [False, True])
def test_no_length_reads_or_writes_past_either_end(call, at_end):
    for length in range(1, 131):
        x = call.matrix(1 + length % 3, length)
        blank = np.zeros_like(call(x))
        guarded, out = (Guarded(a, a.strides, at_end).array for a in (x, blank))
        assert_array_equal(call(guarded, out=out), call.expected(x))


@every_call
@pytest.mark.parametrize("shift", [0, 1, -1, 150, -(150 * 150 - 1)])
@pytest.mark.parametrize("flip", [False, True])
def test_an_overlapping_out_acts_as_if_the_input_was_copied(call, shift, flip):
    values = call.matrix(150, 150)
    memory = np.zeros(1 << 20, np.uint8)

    def place(like, elements):
        return np.ndarray(like.shape, like.dtype, memory, (1 << 19) + elements * values.itemsize)

    x, out = place(values, 0), place(call(values), shift)
    out = out[::-1] if flip else out
    call(values, out=np.empty_like(out))  # a program for the same layouts, without the overlap
    for run in (lambda: call(x, out=out), call.plan(x, out=out, threads=2)):
        x[...] = values
        assert_array_equal(run(), call.expected(values))


def test_interleaved_arrays_share_no_bytes_and_need_no_copy():
    both = CALLS["qadd"].matrix(40, 200)
    x, out = both[:, :100], both[:, 100:]
    plan = CALLS["qadd"].plan(x, out=out)
    assert plan.workspace_bytes == 0
    assert_array_equal(plan(), x + x)


@pytest.mark.parametrize("name", ["transpose", "qadd"])
def test_a_row_strided_operand_is_not_copied(name):
    assert CALLS[name].plan(CALLS[name].matrix(300, 500)[:, 7:400]).workspace_bytes == 0
