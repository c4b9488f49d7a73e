"""The many ways in which models write attention in simple operators."""

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto

BATCH, HEADS, TOKENS, DEPTH = 2, 4, 5, 8
SPLIT, MERGED = [BATCH, HEADS, TOKENS, -1], [BATCH * HEADS, TOKENS, -1]
LEAST = np.finfo(np.float32).min


def by_heads(g, heads=HEADS, dtype=np.float32):
    return g.Transpose(g.input(3 * g.floats(BATCH, TOKENS, heads, DEPTH).astype(dtype)), perm=[0, 2, 1, 3])


def scores_of(g, queries, keys):
    return g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2]))


def flags(g, *shape):
    """The last query sees no key."""
    seen = g.floats(*shape) > -0.5
    seen[..., -1, :] = False
    return seen


def bias(g, *shape):
    return g.input(g.floats(*shape))


def layers(trefoil, g, *outputs):
    nodes = trefoil.report("bench", *g.save(*outputs), "--warmup", "0", "--runs", "1")["nodes"]
    return [node["op"] for node in nodes if node["kernel"] != "view"]


FUSED_STEPS = {
    "two biases": lambda g, s: g.Add(
        bias(g, BATCH, 1, 1, TOKENS), g.Add(g.Div(s, 8.0), bias(g, HEADS, TOKENS, TOKENS))
    ),
    "scaled bias": lambda g, s: g.Mul(0.25, g.Add(s, bias(g, BATCH, HEADS, TOKENS, TOKENS))),
    "factor by head": lambda g, s: g.Add(g.Mul(s, bias(g, HEADS, 1, 1)), bias(g, TOKENS, TOKENS)),
    "soft cap": lambda g, s: g.Add(g.Mul(g.Tanh(g.Div(g.Mul(s, 0.5), 3.0)), 3.0), bias(g, TOKENS, TOKENS)),
    "kept": lambda g, s: g.Add(g.Where(flags(g, TOKENS, TOKENS), s, LEAST), bias(g, TOKENS)),
    "filled": lambda g, s: g.Where(
        g.Expand(g.input(~flags(g, BATCH, 1, TOKENS, TOKENS)), [BATCH, HEADS, TOKENS, TOKENS]),
        LEAST,
        g.Add(s, bias(g, TOKENS, TOKENS)),
    ),
    "windows": lambda g, s: g.Reshape(
        g.Add(g.Reshape(s, [1, BATCH, HEADS, TOKENS, TOKENS]), bias(g, 1, BATCH, 1, TOKENS, TOKENS)), SPLIT
    ),
    "merged bias": lambda g, s: g.Reshape(g.Add(g.Reshape(s, MERGED), bias(g, BATCH * HEADS, 1, TOKENS)), SPLIT),
}
OTHER_STEPS = {
    "mild filler": lambda g, s: g.Where(flags(g, TOKENS, TOKENS), s, -3.0),
    "capped bias": lambda g, s: g.Tanh(g.Add(s, bias(g, TOKENS, TOKENS))),
    "bias by head": lambda g, s: g.Mul(g.Add(s, bias(g, TOKENS, TOKENS)), g.floats(HEADS, 1, 1)),
    "two caps": lambda g, s: g.Tanh(g.Tanh(s)),
    "negative factor": lambda g, s: g.Mul(g.Tanh(s), -2.0),
    "mixed rows": lambda g, s: g.Reshape(g.Add(g.Reshape(s, [BATCH, HEADS, 1, -1]), bias(g, TOKENS**2)), SPLIT),
}


@pytest.mark.parametrize("name", [*FUSED_STEPS, *OTHER_STEPS])
def test_steps_between_the_scores_and_the_softmax(trefoil, name):
    g = Graph()
    scores = (FUSED_STEPS | OTHER_STEPS)[name](g, scores_of(g, by_heads(g), by_heads(g)))
    y = g.MatMul(g.Softmax(scores), by_heads(g))
    g.check(trefoil, y, atol=3e-5)
    assert ("Attention" in layers(trefoil, g, y)) == (name in FUSED_STEPS)


def test_heads_that_are_merged_with_the_batch_are_not_moved(trefoil):
    g = Graph()
    queries, keys, values = (g.Reshape(by_heads(g), MERGED) for _ in range(3))
    scores = g.Reshape(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1])), SPLIT)
    weights = g.Softmax(g.Reshape(g.Add(scores, bias(g, BATCH, 1, TOKENS, TOKENS)), MERGED))
    y = g.Transpose(g.Reshape(g.MatMul(weights, values), SPLIT), perm=[0, 2, 1, 3])
    g.check(trefoil, y, atol=3e-5)
    assert layers(trefoil, g, y) == ["Attention"]


def test_shared_keys_that_are_merged_for_their_transposition(trefoil):
    g = Graph()

    def spread():
        return g.Expand(g.Unsqueeze(by_heads(g, 2), [2]), [BATCH, 2, HEADS // 2, TOKENS, DEPTH])

    keys = g.Reshape(g.Transpose(g.Reshape(spread(), MERGED), perm=[0, 2, 1]), [BATCH, HEADS, DEPTH, TOKENS])
    weights = g.Softmax(g.MatMul(by_heads(g), g.Mul(keys, 0.25)))
    y = g.Transpose(g.MatMul(weights, g.Reshape(spread(), SPLIT)), perm=[0, 2, 1, 3])
    g.check(trefoil, y, atol=3e-5)
    assert layers(trefoil, g, y) == ["Attention"]


def test_halves_with_a_softmax_in_floats(trefoil):
    g = Graph()
    queries, keys, values = (by_heads(g, dtype=np.float16) for _ in range(3))
    scores = g.Cast(scores_of(g, g.Mul(queries, np.float16(0.125)), keys), to=TensorProto.FLOAT)
    y = g.MatMul(g.Cast(g.Softmax(scores), to=TensorProto.FLOAT16), values)
    g.check(trefoil, y, atol=5e-3)
    assert "Attention" in layers(trefoil, g, y)


@pytest.mark.parametrize("tokens", [1, 30])
@pytest.mark.parametrize("mask_rows", ["one", "each"])
def test_a_hidden_key_may_hold_anything(trefoil, tokens, mask_rows):
    g = Graph()
    keys = g.floats(1, 2, 11, DEPTH)
    keys[:, :, 3], keys[:, :, 10] = np.nan, np.inf
    seen = np.tile(np.isfinite(keys[0, 0, :, 0]), (tokens if mask_rows == "each" else 1, 1))
    scores = g.Where(seen, scores_of(g, bias(g, 1, 2, tokens, DEPTH), g.input(keys)), LEAST)
    y = g.MatMul(g.Softmax(scores), bias(g, 1, 2, 11, DEPTH))
    assert np.isfinite(g.check(trefoil, y)).all()
    assert "Attention" in layers(trefoil, g, y)


def test_a_factor_by_head_does_not_overflow_halves(trefoil):
    g = Graph()
    queries = g.Cast(g.input((100 * g.floats(BATCH, HEADS, TOKENS, DEPTH)).astype(np.float16)), to=TensorProto.FLOAT)
    keys = g.input(1e-5 * g.floats(BATCH, HEADS, TOKENS, DEPTH))
    y = g.MatMul(g.Softmax(g.Mul(scores_of(g, queries, keys), np.full((HEADS, 1, 1), 1000, np.float32))), by_heads(g))
    g.check(trefoil, y, atol=3e-5)
    assert "Attention" in layers(trefoil, g, y)


def test_keys_and_values_that_the_model_rounds_stay_rounded(trefoil):
    g = Graph()
    keys, values = (g.Cast(g.Cast(by_heads(g), to=TensorProto.BFLOAT16), to=TensorProto.FLOAT) for _ in range(2))
    y = g.MatMul(g.Softmax(scores_of(g, by_heads(g), keys)), values)
    g.check(trefoil, y, atol=3e-5)
    assert "Attention" in layers(trefoil, g, y)


@pytest.mark.parametrize(("rest", "is_one_layer"), [((4, DEPTH), True), ((3, DEPTH - 1), False)])
def test_rotary_embedding_of_part_of_each_head(trefoil, rest, is_one_layer):
    g = Graph()
    x = by_heads(g)
    part = g.Slice(x, [0], [4], [3])
    turned = g.Concat(g.Neg(g.Slice(part, [2], [4], [3])), g.Slice(part, [0], [2], [3]), axis=-1)
    rotated = g.Add(g.Mul(part, g.floats(TOKENS, 4)), g.Mul(turned, g.floats(TOKENS, 4)))
    y = g.Transpose(g.Concat(rotated, g.Slice(x, rest[:1], rest[1:], [3]), axis=-1), perm=[0, 2, 1, 3])
    g.check(trefoil, y)
    assert (layers(trefoil, g, y) == ["RotaryEmbedding"]) == is_one_layer


def test_a_stored_table_passes_through_its_dense_layer_only_once(trefoil):
    g = Graph()
    positions = g.MatMul(g.floats(512, 256), g.floats(256, 256) / 16)
    y = g.Add(positions, bias(g, 512, 256))
    g.check(trefoil, y)
    assert layers(trefoil, g, y) == ["Add"]
