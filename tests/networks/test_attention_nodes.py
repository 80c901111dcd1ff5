"""Attention and rotary embedding in models. Random ones are in test_drawn_operators.py."""

import numpy as np
import pytest
from small_models import answer, assert_close, floats, model

import ukern

INF, NAN, LOWEST = np.inf, np.nan, np.finfo("f4").min
MICROSOFT = {"domain": "com.microsoft"}


def families(proto, x):
    steps = ukern.plan(ukern.load(proto), x, threads=1).program.steps
    return [step.kernels[0].family for step in steps if step.kernels]


def spelled(w, q, k, v, mask, guard=None):
    flipped = w("Transpose", k, perm=(0, 1, 3, 2))
    weights = w("Softmax", w("Add", w("MatMul", q, flipped), mask), axis=-1)
    if guard is not None:
        weights = w("Where", w("IsNaN", weights), guard, weights)
    return w("MatMul", weights, v)


FORMS = {
    "node": lambda w, *inputs: w("Attention", *inputs),
    "spelled": spelled,
    "guarded": lambda w, *inputs: spelled(w, *inputs, np.float32(0)),
    "guarded by a vector": lambda w, *inputs: spelled(w, *inputs, np.zeros(1, "f4")),
}


def of_equal_scores(form, values, masks):
    def build(w, x):
        k = w("Sub", x, x)
        q = w("Expand", w("ReduceMax", k), np.array([1, 1, len(masks), 1]))
        return FORMS[form](w, q, k, x, np.float32(masks))

    x = np.float32(values).reshape(1, 1, -1, 1)
    proto = model(build, x.shape, 23)
    assert "attention" in families(proto, x)
    return ukern.load(proto)(x).ravel()


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("form", FORMS)
def test_masked_rows_mean_what_the_file_says(form, repeats):
    masks = [[0, 0, -INF], [-INF] * 3, [LOWEST] * 3, [0, NAN, 0]]
    masked, undefined = {"node": (0, NAN), "spelled": (NAN, NAN)}.get(form, (0, 0))
    result = of_equal_scores(form, [3, 6, 9], masks * repeats)
    np.testing.assert_array_equal(result, [4.5, masked, 6, undefined] * repeats)


@pytest.mark.parametrize("form", FORMS)
def test_a_masked_weight_is_exactly_zero(form):
    assert of_equal_scores(form, [1, *[1e38] * 18], [[0, *[-1e4] * 18]]).tolist() == [1]


@pytest.mark.parametrize("change", ["scores", "weights", "axis", "guard", "scale"])
def test_what_only_looks_like_attention_is_left_alone(change):
    def build(w, x):
        scores = w("MatMul", x, w("Transpose", x, perm=(0, 1, 3, 2)))
        scaled = w("Mul", scores, floats(6) if change == "scale" else 0.5)
        weights = w("Softmax", scaled, axis=2 if change == "axis" else 3)
        guarded = w("Where", w("IsNaN", weights), float(change == "guard"), weights)
        return [
            w("MatMul", guarded, x),
            *{"scores": [scores], "weights": [weights]}.get(change, ()),
        ]

    x, proto = floats(1, 4, 6, 6), model(build)
    assert "attention" not in families(proto, x)
    assert_close(next(iter(ukern.load(proto).run({"x": x}).values())), answer(proto, x))


def decoder_layer(w, x):
    """As transformers writes one, with four heads in two groups. The past is the last five rows."""

    def part(name, axis, start, stop):
        return w("Slice", name, *np.array([[start], [stop], [axis]]))

    def heads(rows, count):
        projected = w("MatMul", rows, floats(32, 8 * count, seed=len(w.nodes)))
        return w("Transpose", w("Reshape", projected, np.array([0, 0, -1, 8])), perm=(0, 2, 1, 3))

    def rotated(y):
        turned = w("Concat", w("Neg", part(y, 3, 4, 8)), part(y, 3, 0, 4), axis=-1)
        return w("Add", w("Mul", y, floats(3, 8)), w("Mul", turned, floats(3, 8, seed=1)))

    def repeated(y):
        copies = w("Expand", w("Unsqueeze", y, np.array([2])), np.array([1, 1, 2, 1, 1]))
        return w("Reshape", copies, np.array([0, 4, -1, 8]))

    rows, past = part(x, 1, 0, 3), w("Reshape", part(x, 1, 3, 8), np.array([0, 2, 10, 8]))
    k, v = (w("Concat", past, new, axis=2) for new in (rotated(heads(rows, 2)), heads(rows, 2)))
    mask = np.where(np.tri(3, 13, 10), 0, LOWEST).astype("f4")
    y = spelled(w, w("Mul", rotated(heads(rows, 4)), 0.1), repeated(k), repeated(v), mask)
    merged = w("Reshape", w("Transpose", y, perm=(0, 2, 1, 3)), np.array([0, 0, -1]))
    return [w("MatMul", merged, floats(32, 32)), k, v]


def test_a_decoders_layer_copies_nothing_but_its_cache():
    x = floats(1, 8, 32)
    proto = model(decoder_layer, x.shape)
    found = ("copy" if name == "shuffle" else name for name in families(proto, x))
    others = sorted(name for name in found if name not in ("gemm", "dot", "axpy"))
    assert others == ["attention", "copy", "copy", "copy", "rotary", "rotary"]
    assert_close(ukern.load(proto)(x)[0], answer(proto, x))


def test_an_empty_cache_runs():
    empty = np.zeros((1, 4, 0, 6), "f4")
    proto = model(lambda w, x: w.several(3, "Attention", x, x, x, "", empty, empty), opset=23)
    y, keys, _ = ukern.load(proto)(x := floats(1, 4, 6, 6))
    assert np.array_equal(y, ukern.attention(x, x, x)) and np.array_equal(keys, x)


def test_the_scores_come_from_the_standards_definition():
    def build(w, x):
        return w.several(4, "Attention", x, x, x, is_causal=1, qk_matmul_output_mode=3)[3]

    proto, x = model(build, opset=23), floats(1, 4, 6, 6)
    assert_close(ukern.load(proto)(x), answer(proto, x))


def multi_head(w, x, **attrs):
    past, padding = floats(2, 2, 4, 16), (floats(2, 7) < 0.6).astype("i4")
    inputs = x, w("Neg", x), w("Abs", x), floats(96), padding, floats(1, 2, 3, 7), past, -past
    return w.several(3, "MultiHeadAttention", *inputs, num_heads=2, **attrs, **MICROSOFT)


def grouped(w, x, past=4, last=(6,), packed=False, **attrs):
    cache, tables = floats(1, 1, past, 16), [floats(9, 8), floats(9, 8, seed=1)]
    k, v = (w("MatMul", x, floats(32, 16, seed=seed) / 4) for seed in (0, 1))
    inputs = (w("Concat", x, k, v, axis=2), "", "") if packed else (x, k, v)
    inputs += (
        cache,
        -cache,
        np.int32(last),
        np.array(past + 3, "i4"),
        *tables[: 2 * ("do_rotary" in attrs)],
    )
    attrs |= {"num_heads": 2, "kv_num_heads": 1, **MICROSOFT}
    return w.several(3, "GroupQueryAttention", *inputs, **attrs)


def rotary(w, x, positions, half=8, **attrs):
    tables = floats(9, half), floats(9, half, seed=1)
    return w("RotaryEmbedding", x, np.array(positions), *tables, **attrs, **MICROSOFT)


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (multi_head, {}),
        (multi_head, {"unidirectional": 1, "scale": 0.5}),
        (grouped, {"softcap": 1.0}),
        (grouped, {"past": 0, "last": (2,), "do_rotary": 1}),
        (grouped, {"packed": True, "do_rotary": 1, "rotary_interleaved": 1}),
        (rotary, {"positions": [4]}),
        (rotary, {"positions": [[0, 5, 2], [8, 1, 1]], "interleaved": 1}),
        (rotary, {"positions": [2], "half": 3, "rotary_embedding_dim": 6, "num_heads": 2}),
    ],
)
def test_onnx_runtimes_operators_give_its_results(build, options):
    runtime = pytest.importorskip("onnxruntime")
    x = floats(1 if build is grouped else 2, 3, 32)
    proto = model(lambda w, x: build(w, x, **options), x.shape)
    expected = runtime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    for pair in zip(ukern.load(proto).run({"x": x}).values(), expected, strict=True):
        assert_close(*pair)


def test_a_padded_cache_is_an_error():
    loaded = ukern.load(model(lambda w, x: grouped(w, x, last=(5,)), (1, 3, 32)))
    with pytest.raises(ValueError, match=r"GroupQueryAttention .* padded or shared cache"):
        loaded(floats(1, 3, 32))
