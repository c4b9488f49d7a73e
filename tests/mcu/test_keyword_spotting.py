"""The keyword-spotting example as firmware, beside the same on the host."""

import subprocess
import sys

from emulation.cores import CORES
from keywords import MODEL, RECORDINGS, example, needs_shared
from paths import ROOT


@needs_shared
def test_firmware_hears_the_words_in_the_hosts_features(tmp_path):
    runner = [sys.executable, ROOT / "examples/keyword_spotting/run-firmware"]
    done = subprocess.run([*runner, MODEL, RECORDINGS["yes"], "--keep", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "yes\n"), done.stderr

    for word, recording in RECORDINGS.items():
        (tmp_path / "microphone.pcm").write_bytes(example("wav_to_pcm", recording))
        assert CORES["cortex-m4"].boot(tmp_path / "firmware.elf") == 0
        assert (tmp_path / "detection.txt").read_text() == word
        example("keyword_spotting", MODEL, recording, tmp_path / "host.bin")
        features = (tmp_path / "features.bin").read_bytes()
        assert len(features) == 49 * 40
        assert features == (tmp_path / "host.bin").read_bytes()
