"""The layers of hybrid language models: causal convolution, linear attention, and their gates."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from graphs import MODEL, Graph, layers_imported_for_each_shape
from transformer_models import RUNTIME, check, normalise

DEPTH, WIDTH = 8, 20


@pytest.mark.parametrize(("tokens", "dilation", "has_past"), [(1, 1, True), (6, 2, True), (2, 2, False)])
def test_a_causal_convolution_carries_its_last_tokens(trefoil, backend, tokens, dilation, has_past):
    g = Graph()
    x, weights, bias = g.floats(2, 12, tokens), g.floats(12, 1, 3), g.floats(12)
    past = g.floats(2, 12, 2 * dilation) * has_past
    inputs = [g.input(x, [2, 12, "tokens"]), weights, bias, g.input(past) if has_past else ""]
    g.CausalConvWithState(*inputs, activation="silu", dilation=dilation, **RUNTIME)
    joined = np.concatenate([past, x], 2)
    y = sum(joined[..., i * dilation :][..., :tokens] * weights[..., i] for i in range(3)) + bias[:, None]
    check(trefoil, g, g.results(2), [y / (1 + np.exp(-y)), joined[..., tokens:]], backend)


def linear_attention(query, key, value, state, decay, rate):
    """All but the state are {batch, tokens, heads, depth}. Gives the result and the next state."""
    heads = state.shape[1]
    readers = max(heads, query.shape[2])
    results = []
    for token in range(query.shape[1]):
        own_key = np.repeat(key[:, token], heads // key.shape[2], 1)
        if decay is not None:
            state = state * np.exp(decay[:, token, :, :, None])
        change = value[:, token]
        if rate is not None:
            change = rate[:, token] * (change - np.einsum("bhk,bhkv->bhv", own_key, state))
        state = state + own_key[..., None] * change[:, :, None]
        own_query = np.repeat(query[:, token], readers // query.shape[2], 1)
        results.append(np.einsum("bhk,bhkv->bhv", own_query, np.repeat(state, readers // heads, 1)))
    return np.stack(results, 1) / np.sqrt(DEPTH), state


def merged(x):
    return x.reshape(*x.shape[:2], -1)


@pytest.mark.parametrize(
    ("rule", "tokens", "heads", "decays", "has_past"),
    [
        ("gated_delta", 7, (2, 2, 4), 1, True),
        ("gated_delta", 1, (2, 2, 2), DEPTH, True),
        ("gated", 5, (4, 2, 2), DEPTH, False),
        ("delta", 5, (3, 1, 1), 0, True),
        ("linear", 3, (1, 1, 1), 0, False),
    ],
)
def test_linear_attention(trefoil, backend, rule, tokens, heads, decays, has_past):
    g = Graph()
    query, key = (g.floats(2, tokens, count, DEPTH) / 3 for count in heads[:2])
    value, state = g.floats(2, tokens, heads[2], WIDTH), g.floats(2, heads[2], DEPTH, WIDTH) * has_past
    decay = -np.abs(g.floats(2, tokens, heads[2], decays)) if decays else None
    rate = np.abs(g.floats(2, tokens, 1 if decays > 1 else heads[2], 1)) if "delta" in rule else None

    def given(x):
        return "" if x is None else g.input(merged(x), [2, "tokens", merged(x).shape[2]])

    inputs = [given(query), given(key), given(value), g.input(state) if has_past else "", given(decay), given(rate)]
    g.LinearAttention(*inputs, q_num_heads=heads[0], kv_num_heads=heads[2], update_rule=rule, **RUNTIME)
    result, next_state = linear_attention(query, key, value, state, decay, rate)
    check(trefoil, g, g.results(2), [merged(result), next_state], backend)
    assert not layers_imported_for_each_shape(trefoil, g)


def test_a_prompt_longer_than_one_launch_on_a_gpu(trefoil, backend):
    g = Graph()
    query, key, value = (g.floats(1, 30_000, 1, depth) / 3 for depth in (DEPTH, DEPTH, 2))
    decay = -np.abs(g.floats(1, 30_000, 1, 1))
    inputs = [g.input(merged(x)) for x in (query, key, value, decay)]
    g.LinearAttention(*inputs[:3], "", inputs[3], q_num_heads=1, kv_num_heads=1, update_rule="gated")
    result, state = linear_attention(query, key, value, np.zeros((1, 1, DEPTH, 2)), decay, None)
    check(trefoil, g, g.results(2), [merged(result), state], backend)


def test_firmware_passes_its_self_test(trefoil):
    g = Graph()
    x, rate = g.input(g.floats(1, 3, 2 * DEPTH) / 3), g.input(g.floats(1, 3, 2))
    g.save(g.LinearAttention(x, x, x, "", "", rate, q_num_heads=2, kv_num_heads=2, update_rule="delta"))
    trefoil("compile", MODEL, "-o", "m", "--name", "m")
    Path("main.cpp").write_text('#include "m/m.h"\nint main() { static M_ARENA(a); return m_self_test(a, sizeof a); }')
    subprocess.run(["g++", "-std=c++17", "main.cpp", *Path("m").rglob("*.cpp"), "-o", "program"], check=True)
    assert subprocess.run(["./program"]).returncode == 0


def test_heads_that_cannot_be_shared_are_refused(trefoil):
    g = Graph()
    query, key, value = (g.input(g.floats(1, 4, heads * DEPTH)) for heads in (3, 2, 2))
    y = g.LinearAttention(query, key, value, q_num_heads=3, kv_num_heads=2, update_rule="linear")
    assert "the query has 3, the key 2 and the value 2" in trefoil.refusal(*g.save(y))


def test_the_gates_of_linear_attention(trefoil, backend):
    g = Graph()
    a, bias, factor, b = 30 * g.floats(2, 5, 4), g.floats(4), g.floats(4), g.floats(2, 5, 4)
    g.LinearAttentionGate(g.input(a), bias, factor, g.input(b), **RUNTIME)
    check(trefoil, g, g.results(2), [factor * np.logaddexp(0, a + bias), 1 / (1 + np.exp(-b))], backend)


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_a_gated_norm_takes_each_head_by_itself(trefoil, backend, activation):
    g = Graph()
    x, scale, gate = g.floats(2, 5, 3, DEPTH), g.floats(DEPTH), g.floats(2, 5, 3 * DEPTH)
    y = g.GatedRMSNorm(g.input(merged(x)), scale, g.input(gate), activation=activation, epsilon=1e-12, **RUNTIME)
    opened = (gate if activation == "silu" else 1) / (1 + np.exp(-gate))
    check(trefoil, g, [y], [merged(normalise(x, scale, centres=False)) * opened], backend)


def test_swiglu(trefoil, backend):
    g = Graph()
    gate, x = g.floats(3, 20), g.floats(3, 20)
    y = g.SwiGLU(g.input(gate), g.input(x), alpha=1.5)
    check(trefoil, g, [y], [gate / (1 + np.exp(-1.5 * gate)) * x], backend)
