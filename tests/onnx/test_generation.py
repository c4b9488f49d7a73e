"""The example that generates tokens, on a model of one layer."""

import subprocess

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto
from paths import ROOT
from transformer_models import RUNTIME, attend, merge_heads, rotate, split_heads

WORDS, HEADS, DEPTH = 50, 2, 64


def save_with_names(model, names):
    for port in [*model.graph.input, *model.graph.output]:
        port.name = names.get(port.name, port.name)
    for listed in [each for node in model.graph.node for each in (node.input, node.output)]:
        listed[:] = [names.get(name, name) for name in listed]
    onnx.save(model, "model.onnx")


def generated(trefoil, prompt):
    command = [ROOT / "build/host/examples/generate_tokens", trefoil.folder / "model.onnx", "40", *map(str, prompt)]
    return list(map(int, subprocess.check_output(command).split()))


@pytest.mark.parametrize(("window", "logits"), [(0, np.float32), (6, np.float32), (0, np.float16)])
def test_tokens_from_a_tied_cache_are_those_from_the_whole_text(trefoil, window, logits):
    g = Graph()
    table, head = 3 * g.floats(WORDS, (HEADS + 2) * DEPTH), g.floats(HEADS * DEPTH, WORDS)
    angles = np.outer(np.arange(64), g.floats(DEPTH // 2)).astype(np.float32)
    words, mask = (g.input(np.int64([[0]]), ["batch", name]) for name in ["tokens", "total"])
    caches = [g.input(g.floats(1, 1, 1, 1), ["batch", 1, "past", "depth"]) for _ in range(2)]
    last = g.Cast(g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), to=TensorProto.INT32)
    total = g.Cast(g.Gather(g.Shape(mask), 1), to=TensorProto.INT32)
    inputs = [g.Gather(table, words), "", "", *caches, last, total, np.cos(angles), np.sin(angles)]
    sliding = {"local_window_size": window, "sliding_window_cache": 1} if window else {}
    g.GroupQueryAttention(*inputs, num_heads=HEADS, kv_num_heads=1, do_rotary=1, **sliding, **RUNTIME)
    mixed, *presents = g.results(3)
    model = g.model(g.CastLike(g.MatMul(mixed, head), logits(0)), *presents)
    usual = [
        "input_ids",
        "attention_mask",
        "past_key_values.key",
        "past_key_values.value",
        "present.key",
        "present.value",
    ]
    save_with_names(model, dict(zip([words, mask, *caches, *presents], usual, strict=True)))

    text = [7, 30, 12]
    for count in range(3, 43):
        query, key, value = np.split(split_heads(table[None, text], HEADS + 2), [HEADS, HEADS + 1], 1)
        query, key = (rotate(x, np.cos(angles[:count]), np.sin(angles[:count])) for x in (query, key))
        mixed = attend(query, key[:, :, -window:], value[:, :, -window:])
        text.append(int((merge_heads(mixed)[0, -1] @ head).astype(logits).argmax()))
    assert generated(trefoil, text[:3]) == text[3:]
    assert len(set(text)) > 5


def test_a_recurrent_state_keeps_its_size_and_positions_may_have_three_rows(trefoil):
    g = Graph()
    table, places, head = g.floats(WORDS, DEPTH), g.floats(3 * 64, DEPTH), g.floats(DEPTH, WORDS)
    words, positions = (
        g.input(np.int64([[0]]), ["batch", "tokens"]),
        g.input(np.zeros((3, 1, 1), np.int64), [3, "batch", "tokens"]),
    )
    state = g.input(g.floats(1, 1, DEPTH, DEPTH), ["batch", 1, DEPTH, DEPTH])
    x = g.Add(g.Gather(table, words), g.Gather(places, g.ReduceSum(positions, [0], keepdims=0)))
    g.LinearAttention(x, x, x, state, q_num_heads=1, kv_num_heads=1, update_rule="linear")
    mixed, present = g.results(2)
    names = {words: "input_ids", positions: "position_ids", state: "past.0.recurrent", present: "present.0.recurrent"}
    save_with_names(g.model(g.MatMul(mixed, head), present), names)

    text = [7, 30, 12]
    for count in range(3, 43):
        rows = table[text] + places[: 3 * count : 3]
        text.append(int((rows[-1] @ rows.T @ rows @ head).argmax()))
    assert generated(trefoil, text[:3]) == text[3:]
    assert len(set(text)) > 5
