"""NumPy's account of the layers of transformers, for the operators that ONNX's evaluator lacks."""

import numpy as np

RUNTIME = {"domain": "com.microsoft"}


def split_heads(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).transpose(0, 2, 1, 3)


def merge_heads(x):
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], -1)


def attend(query, key, value, bias=0, cap=0):
    key, value = (x.repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query.astype(float) @ key.swapaxes(2, 3) / np.sqrt(query.shape[3])
    scores = (cap * np.tanh(scores / cap) if cap else scores) + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ value


def rotate(x, cosines, sines):
    first, second = np.split(x, 2, -1)
    return np.concatenate([first * cosines - second * sines, second * cosines + first * sines], -1)


def normalise(x, scale, shift=0, centres=True):
    x = x - x.mean(-1, keepdims=True) * centres
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale + shift


def nibbles(levels):
    """Two to a byte along the last axis, the first in the low bits."""
    levels = np.pad(levels, [(0, 0)] * (levels.ndim - 1) + [(0, levels.shape[-1] % 2)])
    return (levels[..., ::2] | levels[..., 1::2] << 4).astype(np.uint8)


def check(trefoil, graph, outputs, expected, backend="cpu", atol=2e-5):
    results = trefoil.outputs(*graph.save(*outputs), "--backend", backend)
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, np.asarray(wanted, got.dtype), rtol=1e-4, atol=atol, strict=True)
