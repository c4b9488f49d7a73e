"""Builds and runs each release's programs against the host build.

tests/packages/test_from_source.py runs those in Java, and tests/python/test_releases.py those in Python.
"""

import tarfile
from pathlib import Path

import pytest
from paths import RELEASES, ROOT
from users import call

STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
BUILD = ROOT / "build/host"
SHARED_LIBRARY = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltrefoil"]

SINCE_0_1 = {"JavaApi.java", "c_api.c", "firmware.c", "freestanding.cpp", "layers.cpp", "library.cpp"}
# The tests run what they find, so this list is what notices a program or a whole release that has gone missing.
EXPECTED_PROGRAMS = {
    "0.1": {*SINCE_0_1, "test_command_0_1.py"},
    "0.2": {*SINCE_0_1, "test_command_0_2.py", "python_api.py"},
}
# The models that a release's firmware.c needs besides those in firmware.tar.gz, by the names to compile them under.
FRESH_FIRMWARE = {
    "0.1": {"fresh": "quantized.tflite", "hooked": "custom.tflite"},
    "0.2": {"fresh": "stateful.tflite"},
}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def programs_in(release, *suffixes):
    return sorted(path for path in release.iterdir() if path.suffix in suffixes)


def test_every_release_has_its_programs():
    found = {each.name: {path.name for path in programs_in(each, ".c", ".cpp", ".java", ".py")} for each in RELEASES}
    assert found == EXPECTED_PROGRAMS


@each_release
def test_no_stored_file_was_edited(release):
    call("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=release)


@pytest.mark.parametrize(
    "source",
    [path for release in RELEASES for path in programs_in(release, ".c", ".cpp") if path.name != "firmware.c"],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_programs(source, tmp_path):
    compiler = ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++17"]
    call(*compiler, *STRICT, source, *SHARED_LIBRARY, "-o", tmp_path / "program")
    call(tmp_path / "program", tmp_path / "cache", cwd=source.parent)


@each_release
def test_the_library_for_firmware(release, tmp_path):
    call("cmake", "--build", BUILD, "--target", "trefoil_micro")
    library = ["-DTREFOIL_FREESTANDING", BUILD / "libtrefoil_micro.a"]
    call("c++", "-std=c++17", *STRICT, release / "freestanding.cpp", *library, "-o", tmp_path / "program")
    call(tmp_path / "program")


@each_release
def test_stored_and_fresh_firmware_share_a_folder_and_a_program(release, trefoil):
    with tarfile.open(release / "firmware.tar.gz") as archive:
        archive.extractall()
    for name, model in FRESH_FIRMWARE[release.name].items():
        trefoil("compile", release / model, "-o", ".", "--name", name)
    call("cc", "-std=c99", *STRICT, "-I.", "-c", release / "firmware.c")
    call("c++", "-std=c++17", "firmware.o", *Path().glob("*.cpp"), "-o", "program")
    call("./program")
