"""The audio front end alone. With -s, it prints the figures of docs/audio.md."""

import re
import subprocess

import numpy as np
import pytest
from emulation.cores import CORES, call
from paths import ROOT

SETTINGS = ["magnitude", "power", "mfcc", "microfrontend"]
SOURCES = [ROOT / "tests/mcu/audio_frames.cpp", *ROOT.glob("src/audio/*.cpp")]
FLAGS = ["-DTREFOIL_FREESTANDING", "-ffp-contract=off", f"-I{ROOT}/include", f"-I{ROOT}/src"]
MOST_INSTRUCTIONS = {"cortex-m0": 600_000, "cortex-m4": 90_000}
RECORD = np.dtype([("memory", "<u4"), ("configure", "<u4"), ("hop", "<u4"), ("frames", "<i4", 800)])


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "audio_frames"
    call(["g++", "-std=c++17", *FLAGS, *SOURCES, ROOT / "src/core/fixed_point.cpp", "-o", program])
    return np.frombuffer(subprocess.check_output([program]), RECORD)


@pytest.fixture(scope="module", params=MOST_INSTRUCTIONS)
def firmware(request, tmp_path_factory):
    core, folder = CORES[request.param], tmp_path_factory.mktemp(request.param)
    return request.param, core.link([core.compile(source, folder, *FLAGS) for source in SOURCES], folder)


def test_frames_and_memory_are_the_hosts(firmware, host):
    name, image = firmware
    core = CORES[name]
    assert core.boot(image) == 0
    records = np.fromfile(image.parent / "frames.bin", RECORD)
    for setting, record, expected in zip(SETTINGS, records, host, strict=True):
        configure, hop = (round(record[part] / core.ticks_per_instruction) for part in ("configure", "hop"))
        print(f"{name} {setting}: {record['memory']} bytes, {configure} instructions to configure, {hop} a frame")
        assert len(set(expected["frames"])) > 100
        np.testing.assert_array_equal(record["frames"], expected["frames"])
        assert record["memory"] == expected["memory"]
        assert hop <= MOST_INSTRUCTIONS[name]


def test_only_configuring_uses_floating_point(firmware):
    listing = call(["arm-none-eabi-objdump", "--disassemble", "--demangle", firmware[1]])
    functions = re.findall(r"^\w+ <([^\n]*trefoil::[^\n]*)>:\n(.*?)\n\n", listing, re.MULTILINE | re.DOTALL)
    users = [name for name, body in functions if re.search(r"<__aeabi_[fd]|\tv\w+\.f(32|64)", body)]
    assert users
    assert [name for name in users if not re.search(r"fill_tables|validate|check_|mels|cosine_of_turns", name)] == []
