"""From WAV files, as users save them, to a word."""

import struct

import numpy as np
import pytest
from keywords import MODEL, RECORDINGS, example, needs_shared
from paths import INT8_MODEL

INTEGERS, FLOATS, EXTENSIBLE = 1, 3, 0xFFFE
# Multiples of 256, so that 8 bits hold them too.
SAMPLES = np.array([0, 256, -256, 12800, -32768, 32512], np.int16)


def chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def encode(samples, kind, bits):
    if kind == FLOATS:
        return (samples / 32768).astype(f"<f{bits // 8}").tobytes()
    if bits == 8:
        return (samples // 256 + 128).astype(np.uint8).tobytes()
    return (samples.astype("<i4") << 16).reshape(-1, 1).view(np.uint8)[:, 4 - bits // 8 :].tobytes()


@pytest.fixture
def wav(tmp_path):
    def save(samples, kind=INTEGERS, bits=16, rate=16000, extensible=False, extra=b""):
        channels = samples.shape[1] if samples.ndim == 2 else 1
        block = channels * bits // 8
        header = struct.pack("<HHIIHH", EXTENSIBLE if extensible else kind, channels, rate, rate * block, block, bits)
        if extensible:
            header += struct.pack("<HHII", 22, bits, 0, kind) + bytes.fromhex("00001000800000aa00389b71")
        body = chunk(b"fmt ", header) + extra + chunk(b"data", encode(samples, kind, bits)) + extra
        path = tmp_path / "my recording.wav"
        path.write_bytes(chunk(b"RIFF", b"WAVE" + body))
        return path

    return save


def decoded(path):
    return np.frombuffer(example("wav_to_pcm", path), np.int16)


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(("kind", "bits"), [*((INTEGERS, n) for n in (8, 16, 24, 32)), (FLOATS, 32), (FLOATS, 64)])
def test_every_encoding_gives_the_same_samples(wav, kind, bits, extensible):
    np.testing.assert_array_equal(decoded(wav(SAMPLES, kind, bits, extensible=extensible)), SAMPLES)


def test_channels_are_averaged(wav):
    np.testing.assert_array_equal(decoded(wav(np.stack([SAMPLES, 0 * SAMPLES], axis=1))), SAMPLES // 2)


def test_other_chunks_are_passed_over(wav):
    extra = chunk(b"JUNK", b"odd") + chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"An editor\0"))
    np.testing.assert_array_equal(decoded(wav(SAMPLES, extra=extra)), SAMPLES)


def test_floats_beyond_full_scale_are_clipped(wav):
    assert decoded(wav(np.array([32768, 1e6, -np.inf]), FLOATS, 32)).tolist() == [32767, 32767, -32768]


def test_bad_recordings_are_explained(wav, tmp_path):
    assert b"44100 Hz, and the model was trained at 16000 Hz" in example(
        "wav_to_pcm", wav(SAMPLES, rate=44100), status=1
    )
    assert b"no samples" in example("wav_to_pcm", wav(SAMPLES[:0]), status=1)
    assert b"not a number" in example("wav_to_pcm", wav(np.array([np.nan]), FLOATS, 32), status=1)
    assert b"missing.wav: " in example("wav_to_pcm", tmp_path / "missing.wav", status=1)
    assert b"not recognised" in example("wav_to_pcm", INT8_MODEL, status=1)


def test_another_model_is_refused(wav):
    assert b"49 x 40" in example("keyword_spotting", INT8_MODEL, wav(SAMPLES), status=1)


@needs_shared
@pytest.mark.parametrize("word", RECORDINGS)
def test_words_are_recognised(wav, word):
    samples = decoded(RECORDINGS[word])
    hiss = np.random.default_rng(0).integers(-30, 30, 20_000)
    assert example("keyword_spotting", MODEL, RECORDINGS[word]) == f"{word}\n".encode()
    for variant in (samples // 4, samples[:14_000], np.concatenate([hiss, samples, hiss])):
        assert example("keyword_spotting", MODEL, wav(variant)) == f"{word}\n".encode()


@needs_shared
def test_silence_is_no_keyword(wav):
    assert example("keyword_spotting", MODEL, wav(np.zeros(100, np.int16))) == b"silence\n"
