"""ukern.attention. Random calls are in tests/kernels/test_variants.py."""

import numpy as np
import pytest

import ukern
from ukern.harness.families.attention import trial
from ukern.ops import attention as module

INF, LOWEST = np.inf, np.finfo("f4").min


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f4")


def check(q, k, v, **options):
    call = trial(q, k, v, np.empty((*q.shape[:-1], v.shape[-1]), "f4"), **options)
    call.check(call.call)
    return call.kwargs["out"]


def of_equal_scores(queries, values, **options):
    q, k = np.zeros((queries, 1), "f4"), np.zeros((len(values), 1), "f4")
    return set(ukern.attention(q, k, np.float32(values)[:, None], **options).ravel().tolist())


@pytest.mark.parametrize("queries", [1, 70])
def test_masked_rows(queries):
    for mask, expected in [
        ([0, 0, -INF], 4.5), ([-INF] * 3, 0), ([0, 0, LOWEST], 4.5), ([LOWEST] * 3, 6),
    ]:  # fmt: skip
        assert of_equal_scores(queries, [3, 6, 9], mask=np.float32(mask)) == {expected}
    assert of_equal_scores(queries, [3, 6, 9], mask=np.array([True, True, False])) == {4.5}
    assert of_equal_scores(queries, [3, 6, 9], mask=np.array(False)) == {0}


@pytest.mark.parametrize("queries", [1, 70])
def test_a_masked_weight_is_exactly_zero(queries):
    assert of_equal_scores(queries, [1, *[1e38] * 18], mask=np.float32([0, *[-1e4] * 18])) == {1}


@pytest.mark.parametrize("queries", [1, 70])
def test_a_sum_of_large_values_does_not_overflow(queries):
    assert of_equal_scores(queries, [2.0**127] * 256) == {2.0**127}


@pytest.mark.parametrize("queries", [1, 70])
def test_a_peak_that_grows_from_block_to_block_scales_the_earlier_keys_down(queries):
    rising = np.linspace(0, 4, 1500, dtype="f4")[:, None]
    check(np.ones((queries, 1), "f4"), rising, rising + 1)


def test_no_keys_give_zeros():
    result = ukern.attention(floats(2, 3, 4), floats(2, 0, 4), floats(2, 0, 5))
    assert result.tolist() == np.zeros((2, 3, 5)).tolist()


@pytest.mark.parametrize("hidden", [-INF, LOWEST, False])
def test_skipping_hidden_keys_changes_no_bit(hidden):
    q, k, v, seen = (
        floats(300, 8),
        floats(310, 8),
        floats(310, 8, seed=1),
        np.tri(300, 310, 3, bool),
    )
    mask = seen if hidden is False else np.where(seen, 0, hidden).astype("f4")
    unskipped = ukern.attention(q, k, v, mask=np.asfortranarray(mask))
    assert check(q, k, v, mask=mask).tobytes() == unskipped.tobytes()


@pytest.mark.parametrize("wild", ["k", "v", "row"])
def test_hidden_keys_count_where_the_formula_has_them_count(wild):
    q, k, v = floats(100, 8), floats(200, 8), floats(200, 8, seed=1)
    mask = np.where(np.tri(100, 200), 0, LOWEST).astype("f4")
    if wild == "row":
        mask[3] = LOWEST
    else:
        {"k": k, "v": v}[wild][190, 2] = np.nan
    result = check(q, k, v, mask=mask)
    if wild == "v":
        assert np.isnan(result).all(0).tolist() == [i == 2 for i in range(8)]
    else:
        np.testing.assert_allclose(result[3], v.mean(0) if wild == "row" else np.nan, atol=1e-6)


def test_heads_may_be_views_of_a_projection_and_of_the_result():
    q, k, v = floats(1, 300, 3, 4, 16).transpose(2, 0, 3, 1, 4)
    rows = np.empty((1, 300, 4, 16), "f4")
    plan = ukern.plan(ukern.attention, q, k[:, :2], v[:, :2], causal=True, out=rows.swapaxes(1, 2))
    plan()
    assert len(plan.program.steps) == 1
    assert np.array_equal(rows.swapaxes(1, 2), check(q, k[:, :2], v[:, :2], causal=True))


def test_out_may_be_an_input():
    x = floats(40, 8)
    expected = ukern.attention(x, x, x)
    assert np.array_equal(ukern.attention(x, x, x, out=x), expected)


def test_the_workspace_does_not_grow_with_the_length():
    arrays = [[np.empty((n, 64), "f4")] * 3 for n in (300, 30_000)]
    short, long = (ukern.plan(ukern.attention, *x, threads=1).workspace_bytes for x in arrays)
    assert short == long < 1 << 20


def test_a_growing_cache_is_planned_for_only_a_few_times(monkeypatch):
    plans, attend = [], module.attend
    monkeypatch.setattr(module, "attend", lambda *args: plans.append(attend(*args)))
    q, cache = floats(6, 1, 24), floats(2, 2, 200, 24)
    for n in range(70, 200):
        check(q, *cache[:, :, :n])
    assert len(plans) < 8


@pytest.mark.parametrize(
    ("shapes", "options", "error", "words"),
    [
        ([(4,), (3, 4), (3, 4)], {}, ValueError, "q has shape .* at least two axes"),
        ([(2, 4), (3, 5), (3, 4)], {}, ValueError, "last axes must be equal"),
        ([(2, 4), (3, 4), (2, 4)], {}, ValueError, "3 keys, but v has 2"),
        ([(5, 2, 4), (2, 3, 4), (2, 3, 4)], {}, ValueError, "5 heads, which is no multiple"),
        ([(6, 2, 4), (2, 3, 4), (3, 3, 4)], {}, ValueError, "do not broadcast"),
        ([(2, 1, 2, 4), (3, 1, 3, 4), (3, 4)], {}, ValueError, "do not broadcast"),
        ([(2, 4), (3, 4), (3, 4)], {"mask": floats(3, 2)}, ValueError, r"scores' \(2, 3\)"),
        ([(2, 4), (3, 4), (3, 4)], {"mask": np.ones(3, int)}, TypeError, "bool or float32"),
        ([(2, 4), (3, 4), (3, 4)], {"causal": "no"}, TypeError, "causal must be"),
        ([(2, 4), (3, 4), (3, 4)], {"scale": "1"}, TypeError, "scale must be a number"),
        ([(2, 4), (3, 4), (3, 4)], {"scale": np.nan}, ValueError, "finite"),
        ([(2, 4), (3, 4), (3, 4)], {"out": floats(3, 4)}, ValueError, "out has shape"),
    ],
)
def test_bad_arguments_are_named(shapes, options, error, words):
    with pytest.raises(error, match=words):
        ukern.attention(*[floats(*shape) for shape in shapes], **options)
