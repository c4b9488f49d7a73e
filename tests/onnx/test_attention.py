"""ONNX Runtime's operators for transformers, and the patterns in which exporters write attention."""

import math

import numpy as np
import pytest
from graphs import Graph
from transformer_models import RUNTIME, attend, check, merge_heads, normalise, rotate, split_heads

HEADS, SHARED, DEPTH = 4, 2, 16


@pytest.mark.parametrize(
    ("tokens", "past", "starts", "window"),
    [(5, 0, [0, 0], -1), (1, 6, [6, 6], 3), (3, 4, [4], -1), (1, 6, [6, 2], 3), (1, 9, [4, 4], -1), (3, 9, [0], -1)],
    ids=["prompt", "step", "second prompt", "ragged step", "step into room", "prompt into room"],
)
def test_group_query_attention(trefoil, backend, tokens, past, starts, window):
    g = Graph()
    batch, total = len(starts), max(starts) + tokens
    packed = g.floats(batch, tokens, (HEADS + 2 * SHARED) * DEPTH)
    caches = [g.floats(batch, SHARED, past, DEPTH) for _ in range(2)]
    cosines, sines = g.floats(12, DEPTH // 2), g.floats(12, DEPTH // 2)
    inputs = [g.input(packed), "", "", *map(g.input, caches), g.input(np.int32(starts) + tokens - 1), np.int32(total)]
    options = {"num_heads": HEADS, "kv_num_heads": SHARED, "do_rotary": 1, "local_window_size": window, "softcap": 2.0}
    g.GroupQueryAttention(*inputs, cosines, sines, **options, **RUNTIME)

    query, key, value = np.split(split_heads(packed, HEADS + 2 * SHARED), [HEADS, HEADS + SHARED], 1)
    positions = np.add.outer(starts, np.arange(tokens))[:, None]
    query, key = (rotate(x, cosines[positions], sines[positions]) for x in (query, key))
    presents = [np.pad(cache, [(0, 0), (0, 0), (0, max(total - past, 0)), (0, 0)]) for cache in caches]
    for i, start in enumerate(starts):
        presents[0][i, :, start : start + tokens], presents[1][i, :, start : start + tokens] = key[i], value[i]
    ages = positions[..., None] - np.arange(presents[0].shape[2])
    bias = np.where((ages >= 0) & (ages < (window if window > 0 else total)), 0, -np.inf)
    check(trefoil, g, g.results(3), [merge_heads(attend(query, *presents, bias, cap=2)), *presents], backend)


def tokens_held(length, capacity, window):
    """In a sliding cache, as ONNX Runtime defines it."""
    dropped = capacity - window + 1
    return length if length <= capacity else length - dropped * math.ceil((length - capacity) / dropped)


@pytest.mark.parametrize("capacity", [3, 5])
@pytest.mark.parametrize(("tokens", "starts"), [(9, [0]), (1, [5, 2]), (1, [7, 8]), (7, [6]), (1, [2])])
def test_a_sliding_cache_keeps_the_latest_tokens(trefoil, backend, capacity, tokens, starts):
    g, window, total = Graph(), 3, max(starts) + tokens
    queries, (keys, values) = g.floats(len(starts), HEADS, total, DEPTH), g.floats(2, len(starts), SHARED, total, DEPTH)

    def held(x, length):
        return x[:, length - tokens_held(length, capacity, window) : length]

    def new(x):
        return np.stack([each[:, start : start + tokens] for each, start in zip(x, starts, strict=True)])

    pasts = g.floats(2, len(starts), SHARED, capacity, DEPTH)
    for i, start in enumerate(starts):
        pasts[:, i, :, : tokens_held(start, capacity, window)] = [held(x[i], start) for x in (keys, values)]
    inputs = [*(merge_heads(new(x)) for x in (queries, keys, values)), *pasts, np.int32(starts) + tokens - 1]
    options = {"num_heads": HEADS, "kv_num_heads": SHARED, "local_window_size": window, "sliding_window_cache": 1}
    g.GroupQueryAttention(*map(g.input, inputs), np.int32(total), **options, **RUNTIME)
    mixed, *presents = trefoil.outputs(*g.save(*g.results(3)), "--backend", backend)

    bias = np.where(np.tri(total) - np.tri(total, k=-window), 0, -np.inf)
    np.testing.assert_allclose(mixed, merge_heads(new(attend(queries, keys, values, bias))), atol=2e-5)
    for present, x in zip(presents, (keys, values), strict=True):
        assert present.shape == pasts[0].shape
        for i, start in enumerate(starts):
            wanted = held(x[i], start + tokens)
            np.testing.assert_array_equal(present[i, :, : wanted.shape[1]], wanted)


def test_group_query_attention_normalises_its_heads(trefoil, backend):
    g = Graph()
    (query, key, value), scales = g.floats(3, 1, HEADS, 5, DEPTH), g.floats(2, DEPTH)
    inputs = [*(g.input(merge_heads(x)) for x in (query, key, value)), "", "", np.int32([4]), np.int32(5)]
    options = {"num_heads": HEADS, "kv_num_heads": HEADS, "qk_norm_epsilon": 1e-5}
    y = g.GroupQueryAttention(*inputs, *[""] * 7, *scales, **options, **RUNTIME)
    query, key = (normalise(x, scale, centres=False) for x, scale in zip((query, key), scales, strict=True))
    check(trefoil, g, [y], [merge_heads(attend(query, key, value, np.where(np.tri(5), 0, -np.inf)))], backend)


@pytest.mark.parametrize(("tokens", "kernel"), [(1, "f16_cache_attention"), (40, "f32_attention (f16 as f32)")])
def test_a_decoding_step_reads_a_cache_of_halves_as_it_is(trefoil, backend, tokens, kernel):
    g = Graph(opset=23)
    query = g.floats(1, HEADS, tokens, DEPTH).astype(np.float16)
    cache = g.floats(2, 1, SHARED, 70, DEPTH).astype(np.float16)
    y = g.Attention(*map(g.input, [query, *cache]))
    check(trefoil, g, [y], [attend(query, *cache)], backend, atol=5e-4)
    nodes = trefoil.report("bench", *g.save(y), "--warmup", "0", "--runs", "1")["nodes"]
    assert [node["kernel"].split("_", 1)[1] for node in nodes if node["op"] == "Attention"] == [kernel]


@pytest.mark.parametrize("mask", [[5, 7], [[1] * 5 + [0] * 2, [1] * 7]], ids=["lengths", "flags"])
def test_multi_head_attention_with_a_past_and_biases(trefoil, backend, mask):
    g = Graph()
    operands, bias = [g.floats(2, 3, HEADS * DEPTH) for _ in range(3)], g.floats(3 * HEADS * DEPTH)
    pasts, added = [g.floats(2, HEADS, 4, DEPTH) for _ in range(2)], g.floats(1, HEADS, 3, 7)
    inputs = [*map(g.input, operands), bias, g.input(np.int32(mask)), added, *map(g.input, pasts)]
    g.MultiHeadAttention(*inputs, num_heads=HEADS, **RUNTIME)

    query, *new = (split_heads(x + part, HEADS) for x, part in zip(operands, np.split(bias, 3), strict=True))
    presents = [np.concatenate(both, 2) for both in zip(pasts, new, strict=True)]
    padding = np.where(np.arange(7) < np.reshape([5, 7], (2, 1, 1, 1)), 0, -10000)
    check(trefoil, g, g.results(3), [merge_heads(attend(query, *presents, added + padding)), *presents], backend)


@pytest.mark.parametrize("queries", [1, 3])
def test_causal_queries_are_the_last_keys_in_use(trefoil, backend, queries):
    g = Graph(opset=24)
    query, (key, value), lengths = (
        g.floats(2, HEADS, queries, DEPTH),
        g.floats(2, 2, SHARED, 9, DEPTH),
        np.int64([7, 4]),
    )
    y = g.Attention(*map(g.input, [query, key, value]), "", "", "", g.input(lengths), is_causal=1)
    positions = np.add.outer(lengths - queries, np.arange(queries))[:, None, :, None]
    check(trefoil, g, [y], [attend(query, key, value, np.where(np.arange(9) <= positions, 0, -np.inf))], backend)


def test_a_soft_cap_does_not_lift_the_mask(trefoil, backend):
    g = Graph(opset=23)
    operands, mask = 3 * g.floats(3, 1, HEADS, 5, DEPTH), np.triu(np.full((5, 5), -1e4, np.float32), 1)
    y = g.Attention(*map(g.input, operands), mask, softcap=2.0)
    check(trefoil, g, [y], [attend(*operands, mask, cap=2)], backend)


def test_a_product_that_the_optimiser_has_scaled_and_transposed(trefoil, backend):
    g = Graph()
    a, b = g.floats(2, 5, 3), g.floats(2, 4, 5)
    y = g.FusedMatMul(g.input(a), g.input(b), alpha=0.5, transA=1, transB=1, **RUNTIME)
    check(trefoil, g, [y], [0.5 * a.swapaxes(1, 2) @ b.swapaxes(1, 2)], backend)


def test_optimised_layers_on_integers(trefoil, backend):
    g = Graph()
    levels, weights = g.random.integers(0, 256, (2, 6, 40), np.uint8), g.random.integers(-127, 128, (40, 96), np.int8)
    x, bias, scales = g.input(levels), g.floats(96), np.linspace(1e-3, 2e-3, 96, dtype=np.float32)
    product = g.MatMulIntegerToFloat(x, weights, 0.01, scales, np.uint8(120), "", bias, **RUNTIME)
    mixed = g.QAttention(x, weights, bias, 0.01, scales, np.int32([6, 4]), np.uint8(120), num_heads=HEADS, **RUNTIME)
    exact = (levels - 120.0) * 0.01 @ (weights * scales) + bias
    padding = np.where(np.arange(6) < np.reshape([6, 4], (2, 1, 1, 1)), 0, -10000)
    wanted = merge_heads(attend(*(split_heads(part, HEADS) for part in np.split(exact, 3, -1)), padding))
    # Only the CPU rounds the input, by up to half of 1.35 / 127, against 40 weights of up to 0.25.
    check(trefoil, g, [product, mixed], [exact, wanted], backend, atol=0.02 if backend == "cpu" else 2e-5)


def test_an_optimised_embedding_on_integers(trefoil, backend):
    g = Graph()
    words, segments = g.random.integers(0, 9, (2, 2, 6), np.int32)
    levels = [g.random.integers(0, 256, shape, np.uint8) for shape in [(9, 16)] * 3 + [16] * 2]
    scales, zeros = np.float32([0.01, 0.02, 0.03, 0.004, 0.005]), np.uint8([120, 125, 130, 0, 135])
    y = g.QEmbedLayerNormalization(
        g.input(words), g.input(segments), *levels, "", *scales, *zeros, epsilon=1e-5, **RUNTIME
    )
    reals = [(each - float(zero)) * scale for each, scale, zero in zip(levels, scales, zeros, strict=True)]
    check(trefoil, g, [y], [normalise(reals[0][words] + reals[1][:6] + reals[2][segments], *reals[3:])], backend)


def test_an_optimised_encoder_layer(trefoil, backend):
    g = Graph()
    width = HEADS * DEPTH
    words, flags = g.random.integers(0, 9, (2, 6), np.int32), np.int32([[1] * 6, [1] * 4 + [0] * 2])
    tables, (scale, shift, bias) = [g.floats(9, width) for _ in range(3)], g.floats(3, width)
    weights, biases = g.floats(width, 3 * width) / 8, g.floats(3 * width)
    inputs = [g.input(words), g.input(flags), *tables, scale, shift, "input1"]
    g.EmbedLayerNormalization(*inputs, epsilon=1e-5, **RUNTIME)
    embedded, lengths = g.results(2)
    mixed = g.Attention(embedded, weights, biases, lengths, num_heads=HEADS, **RUNTIME)
    summed = g.SkipLayerNormalization(mixed, embedded, scale, shift, bias, epsilon=1e-5, **RUNTIME)
    gated = g.BiasGelu(summed, bias, **RUNTIME)
    last = g.SkipSimplifiedLayerNormalization(gated, summed, scale, epsilon=1e-5, **RUNTIME)

    x = normalise(tables[0][words] + tables[1][:6] + tables[2][flags], scale, shift)
    operands = (split_heads(part, HEADS) for part in np.split(x @ weights + biases, 3, -1))
    y = normalise(merge_heads(attend(*operands, (flags[:, None, None] - 1) * 10000)) + x + bias, scale, shift)
    z = (y + bias) * (1 + np.vectorize(math.erf)((y + bias) / np.sqrt(2))) / 2
    check(trefoil, g, [last], [normalise(z + y, scale, centres=False)], backend)


@pytest.mark.parametrize(("layout", "kinds"), [(0, [0, 0, 0, 1, 1, 1, 2, 2]), (1, [0, 1, 2, 0, 1, 2, 0, 1])])
def test_each_pair_turns_by_one_of_three_positions(trefoil, backend, layout, kinds):
    g = Graph()
    x, tables = g.floats(2, 3, HEADS * DEPTH), g.floats(2, 9, DEPTH // 2)
    positions = g.random.integers(0, 9, (3, 2, 3))
    options = {"mrope_section": [3, 3, 2], "mrope_layout": layout, "num_heads": HEADS}
    y = g.MRotaryEmbedding(g.input(x), g.input(positions), *tables, **options, **RUNTIME)
    angles = tables[:, np.moveaxis(positions[kinds], 0, -1), np.arange(DEPTH // 2)]
    check(trefoil, g, [y], [merge_heads(rotate(split_heads(x, HEADS), *angles[:, :, None]))], backend)


def test_the_runtimes_rotary_embedding_counts_on_from_one_position(trefoil, backend):
    g = Graph()
    x, cosines, sines = g.floats(2, 3, HEADS * DEPTH), g.floats(9, DEPTH // 2), g.floats(9, DEPTH // 2)
    y = g.RotaryEmbedding(g.input(x), g.input(np.int64([4])), cosines, sines, **RUNTIME)
    check(trefoil, g, [y], [merge_heads(rotate(split_heads(x, HEADS), cosines[4:7], sines[4:7]))], backend)


def exported_attention(g, softmax_axis=-1, key_batch=2):
    """As Optimum writes a Llama's. Gives the result, the weights and the cache."""

    def by_heads(batch, heads):
        return g.Transpose(g.input(g.floats(batch, 5, heads, DEPTH)), perm=[0, 2, 1, 3])

    def turned(x):
        halves = [g.Neg(g.Slice(x, [DEPTH // 2], [2**62], [-1])), g.Slice(x, [0], [DEPTH // 2], [3])]
        return g.Add(g.Mul(x, g.floats(1, 5, DEPTH)), g.Mul(g.Concat(*halves, axis=-1), g.floats(1, 5, DEPTH)))

    def repeated(x):
        spread = g.Expand(g.Unsqueeze(x, [2]), [1, 1, HEADS // SHARED, 1, 1])
        return g.Reshape(spread, [0, HEADS, -1, DEPTH])

    query, values = turned(by_heads(2, HEADS)), repeated(by_heads(key_batch, SHARED))
    past = g.input(g.floats(key_batch, SHARED, 0, DEPTH), [key_batch, SHARED, "past", DEPTH])
    cache = g.Concat(past, turned(by_heads(key_batch, SHARED)), axis=2)
    scores = g.MatMul(g.Mul(query, 0.5), g.Mul(g.Transpose(repeated(cache), perm=[0, 1, 3, 2]), 0.5))
    mask = g.Where(g.input(np.tri(5, k=-1, dtype=bool)), 0.0, -np.inf)
    weights = g.Softmax(g.Add(g.Div(scores, 2.0), mask), axis=softmax_axis)
    return g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), values), weights, cache


@pytest.mark.filterwarnings("ignore:invalid value")
def test_exported_attention_runs_as_one_layer_and_leaves_its_cache_in_order(trefoil):
    g = Graph()
    result, _, cache = exported_attention(g)
    assert not g.check(trefoil, result, cache)[0][:, :, 0].any()
    nodes = trefoil.report("bench", *g.save(result, cache), "--warmup", "0", "--runs", "1")["nodes"]
    assert [node["op"] for node in nodes if node["op"] != "Permute" and node["kernel"] != "view"] == [
        *["RotaryEmbedding"] * 2,
        *["Concatenate", "Select", "Attention"],
    ]
    assert [node["op"] for node in nodes if node["name"] == cache] == ["Permute", "Concatenate"]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("change", [{"softmax_axis": 2}, {"key_batch": 1}])
def test_what_only_looks_like_attention_stays_in_parts(trefoil, change):
    g = Graph()
    result = exported_attention(g, **change)[0]
    g.check(trefoil, result)
    nodes = trefoil.report("bench", *g.save(result), "--warmup", "0", "--runs", "1")["nodes"]
    assert "Attention" not in [node["op"] for node in nodes]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_weights_of_exported_attention_can_still_be_read(trefoil):
    g = Graph()
    g.check(trefoil, *exported_attention(g)[:2])


def test_the_quantiser_takes_attention_and_rotary_embedding_apart(trefoil):
    g = Graph(opset=23)
    x = g.MatMul(g.input(g.floats(1, 6, 64)), g.floats(64, 64) / 4)
    turned = g.RotaryEmbedding(x, g.floats(1, 6, 6), g.floats(1, 6, 6), num_heads=HEADS, rotary_embedding_dim=12)
    y = g.Attention(turned, turned, x, q_num_heads=HEADS, kv_num_heads=HEADS, is_causal=1)
    model, *inputs = g.save(y)
    trefoil("quantize", model, "--scheme", "dynamic-int8", "-o", "small.tflite")
    np.testing.assert_allclose(trefoil.outputs("small.tflite", *inputs)[0], g.expected(y)[0], atol=0.05)
