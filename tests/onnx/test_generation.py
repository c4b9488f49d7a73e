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
    names = dict(zip([words, mask, *caches, *presents], usual, strict=True))
    for port in [*model.graph.input, *model.graph.output]:
        port.name = names.get(port.name, port.name)
    for listed in [each for node in model.graph.node for each in (node.input, node.output)]:
        listed[:] = [names.get(name, name) for name in listed]
    onnx.save(model, "model.onnx")

    text = [7, 30, 12]
    for count in range(3, 43):
        query, key, value = np.split(split_heads(table[None, text], HEADS + 2), [HEADS, HEADS + 1], 1)
        query, key = (rotate(x, np.cos(angles[:count]), np.sin(angles[:count])) for x in (query, key))
        mixed = attend(query, key[:, :, -window:], value[:, :, -window:])
        text.append(int((merge_heads(mixed)[0, -1] @ head).astype(logits).argmax()))
    command = [ROOT / "build/host/examples/generate_tokens", trefoil.folder / "model.onnx", "40", "7", "30", "12"]
    assert list(map(int, subprocess.check_output(command).split())) == text[3:]
    assert len(set(text)) > 5
