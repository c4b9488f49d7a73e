"""Fourier transforms against NumPy's, and the tables that go with them against the reference evaluator."""

import numpy as np
import pytest
from graphs import Graph, layers_imported_for_each_shape
from onnx import TensorProto

# A matrix, each radix, a mixture of them, and lengths with a large prime factor, which need a chirp.
LENGTHS = [1, 2, 20, 127, 128, 256, 512, 243, 400, 343, 2 * 11 * 13, 131, 2 * 257, 4099]


def as_complex(parts):
    return parts.astype(float) @ np.array([1, 1j])[: parts.shape[-1]]


def check_close(got, wanted):
    """The errors of an FFT follow the size of the whole result, and not of each element."""
    assert (got.dtype, got.shape[:-1]) == (np.float32, wanted.shape)
    assert got.shape[-1] == (2 if np.iscomplexobj(wanted) else 1)
    np.testing.assert_allclose(as_complex(got), wanted, rtol=0, atol=2e-6 * abs(wanted).max())


def check(trefoil, g, cases, backend="cpu"):
    for got, wanted in zip(trefoil.outputs(*g.save(*cases), "--backend", backend), cases.values(), strict=True):
        check_close(got, wanted)


@pytest.mark.parametrize("length", LENGTHS)
def test_transforms_of_any_length(trefoil, length):
    g, cases = Graph(), {}
    # Four rows are transformed together, and the rest alone.
    for rows, parts in (6, 2), (1, 2), (5, 1):
        signal = g.floats(rows, length, parts)
        x = g.input(signal)
        cases[g.DFT(x)] = np.fft.fft(as_complex(signal))
        cases[g.DFT(x, inverse=1)] = np.fft.ifft(as_complex(signal))
    cases[g.DFT(x, onesided=1)] = np.fft.rfft(as_complex(signal).real)
    check(trefoil, g, cases)


def test_a_long_transform_of_prime_length(trefoil):
    g = Graph()
    signal = g.floats(1, 100_003, 2)
    check(trefoil, g, {g.DFT(g.input(signal)): np.fft.fft(as_complex(signal))})


def test_signals_are_cut_or_padded_along_any_axis(trefoil, backend):
    g, cases = Graph(), {}
    signal = g.floats(3, 150, 4, 2)
    x = g.input(signal)
    for axis, length in (0, 2), (0, 200), (1, 140), (-3, 9), (2, 7):
        cases[g.DFT(x, length, axis)] = np.fft.fft(as_complex(signal), length, axis % 4)
    check(trefoil, g, cases, backend)


def test_the_inverse_of_half_a_spectrum_is_real(trefoil):
    g, cases = Graph(), {}
    spectrum = g.floats(2, 101, 2)
    x = g.input(spectrum)
    cases[g.DFT(x, inverse=1, onesided=1)] = np.fft.irfft(as_complex(spectrum))
    for length in 201, 16, 15, 300:
        cases[g.DFT(x, length, inverse=1, onesided=1)] = np.fft.irfft(as_complex(spectrum), length)
    check(trefoil, g, cases)


@pytest.mark.parametrize("length", [20, 400, 262])
def test_the_first_and_middle_bins_of_a_real_signal_have_a_phase_of_0_or_pi(trefoil, length):
    g = Graph()
    [spectra] = trefoil.outputs(*g.save(g.DFT(g.input(g.floats(5, length, 1)), onesided=1)))
    real, imaginary = spectra[:, [0, -1]].T
    assert (abs(imaginary) < 1e-17 * abs(real)).all()
    # As PyTorch exports atan2.
    phases = np.arctan(imaginary / real) + np.where(real < 0, np.where(imaginary > 0, np.pi, -np.pi), 0)
    np.testing.assert_allclose(phases, np.where(real < 0, np.pi, 0), atol=1e-7)


def test_the_phase_of_an_empty_bin_is_0(trefoil, backend):
    g = Graph()
    imaginary, real = np.float32([[0], [-2], [np.nan]]), np.float32([0, -0.0, 4, np.nan])
    with np.errstate(all="ignore"):
        wanted = np.arctan(imaginary / real)
    wanted[0, :2] = 0
    [got] = trefoil.outputs(*g.save(g.Atan(g.Div(g.input(imaginary), g.input(real)))), "--backend", backend)
    np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize(("length", "step"), [(20, 5), (400, 160), (256, 37), (16, 50), (1001, 1)])
def test_short_time_transforms(trefoil, backend, length, step):
    g = Graph()
    signal, window = g.floats(2, 1001, 2), g.floats(length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), length, 1)[:, ::step]
    cases = {
        g.STFT(g.input(signal), step, "", length, onesided=0): np.fft.fft(frames),
        g.STFT(g.input(signal[..., :1].copy()), step, window): np.fft.rfft(frames.real * window),
        g.STFT(g.input(signal[..., 0].copy()), step, g.input(window), length): np.fft.rfft(frames.real * window),
    }
    check(trefoil, g, cases, backend)


@pytest.mark.parametrize("length", [20, 400])
def test_a_short_time_transform_takes_any_number_of_samples(trefoil, length):
    g = Graph()
    signal = g.floats(1, 1234, 1)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal).real, length, 1)[:, ::15]
    check(trefoil, g, {g.STFT(g.input(signal, [1, "samples", 1]), 15, "", length): np.fft.rfft(frames)})
    assert not layers_imported_for_each_shape(trefoil, g)


def test_halves_are_transformed_in_float(trefoil):
    g = Graph()
    signal = g.floats(1, 300, 1).astype(np.float16)
    [got] = trefoil.outputs(*g.save(g.DFT(g.input(signal))))
    wanted = np.fft.fft(as_complex(signal))
    assert got.dtype == np.float16
    np.testing.assert_allclose(got, np.stack([wanted.real, wanted.imag], -1), rtol=2**-10, atol=1e-5)


def test_windows_and_mel_filters(trefoil):
    g = Graph()
    windows = [
        kind(size, periodic=periodic)
        for kind in (g.HannWindow, g.HammingWindow, g.BlackmanWindow)
        for size, periodic in [(2, 0), (33, 0), (400, 1)]
    ]
    filters = [g.MelWeightMatrix(80, 400, 16000, 0.0, 8000.0), g.MelWeightMatrix(13, 511, 22050, 133.0, 6855.0)]
    g.check(trefoil, *windows, *filters, atol=1e-6)


def test_a_window_has_the_type_that_is_asked_for(trefoil):
    g = Graph()
    [halves] = trefoil.outputs(*g.save(g.HannWindow(9, periodic=0, output_datatype=TensorProto.FLOAT16)))
    np.testing.assert_array_equal(halves, np.hanning(9).astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda g, x: g.DFT(x, 0), "length must be a positive"),
        (lambda g, x: g.DFT(x, 2**24 + 1), "transform that is too long"),
        (lambda g, x: g.DFT(x, "", 2), "last axis must hold only"),
        (lambda g, x: g.STFT(x, 0, "", 4), "must be positive"),
        (lambda g, x: g.STFT(x, 1), "a window or a frame length"),
        (lambda g, x: g.STFT(x, 1, "", 9), "shorter than a frame"),
        (lambda g, x: g.STFT(x, 1, g.floats(3), 4), "as long as a frame"),
        (lambda g, x: g.HannWindow(-1), "out of range"),
        (lambda g, x: g.MelWeightMatrix(2**30, 2**30, 8000, 0.0, 4000.0), "out of range"),
        (lambda g, x: g.MelWeightMatrix(8, 16, 8000, 400.0, 300.0), "in order"),
    ],
)
def test_refusals(trefoil, node, message):
    g = Graph()
    assert message in trefoil.refusal(*g.save(node(g, g.input(g.floats(1, 8, 1)))))
