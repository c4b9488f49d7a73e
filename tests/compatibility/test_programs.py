"""Builds and runs each release's programs against the host build. tests/packages/test_from_source.py has Java's."""

import tarfile
from pathlib import Path

import pytest
from paths import RELEASES, ROOT
from users import call

STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
BUILD = ROOT / "build/host"
SHARED_LIBRARY = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltrefoil"]

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_no_stored_file_was_edited(release):
    call("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=release)


@pytest.mark.parametrize("source", ["library.cpp", "layers.cpp", "freestanding.cpp", "c_api.c"])
def test_programs(release, source, tmp_path):
    compiler = ["cc", "-std=c99"] if source.endswith(".c") else ["c++", "-std=c++17"]
    call(*compiler, *STRICT, release / source, *SHARED_LIBRARY, "-o", tmp_path / "program")
    call(tmp_path / "program", tmp_path / "cache", cwd=release)


def test_the_library_for_firmware(release, tmp_path):
    call("cmake", "--build", BUILD, "--target", "trefoil_micro")
    library = ["-DTREFOIL_FREESTANDING", BUILD / "libtrefoil_micro.a"]
    call("c++", "-std=c++17", *STRICT, release / "freestanding.cpp", *library, "-o", tmp_path / "program")
    call(tmp_path / "program")


def test_stored_and_fresh_firmware_share_a_folder_and_a_program(release, trefoil):
    with tarfile.open(release / "firmware.tar.gz") as archive:
        archive.extractall()
    trefoil("compile", release / "quantized.tflite", "-o", ".", "--name", "fresh")
    trefoil("compile", release / "custom.tflite", "-o", ".", "--name", "hooked")
    call("cc", "-std=c99", *STRICT, "-I.", "-c", release / "firmware.c")
    call("c++", "-std=c++17", "firmware.o", *Path().glob("*.cpp"), "-o", "program")
    call("./program")
