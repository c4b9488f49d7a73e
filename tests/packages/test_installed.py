"""`cmake --install`, the .deb and the tarball, from the host build."""

import os
import re
import shlex
import shutil

import pytest
from paths import INT8_MODEL, LABELS, ROOT, SNEAKER
from users import CLASSIFY, assert_classifies, assert_programs_work, build_project, call

BUILD = ROOT / "build/host"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, as an unpacked archive is."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.mark.parametrize("library", ["trefoil::trefoil", "trefoil::shared"])
def test_find_package(prefix, library, tmp_path):
    build_project(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLIBRARY={library}")
    needs_shared = "libtrefoil.so.0" in call("readelf", "--dynamic", tmp_path / "classify")
    assert needs_shared == (library == "trefoil::shared")
    assert_programs_work(tmp_path)


@pytest.mark.parametrize("linking", [[], ["--static"]])
def test_pkg_config(prefix, linking, tmp_path):
    [description] = prefix.rglob("trefoil.pc")
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", *linking, description))
    call("cc", *linking, CLASSIFY, *flags, "-o", tmp_path / "classify")
    assert_classifies(tmp_path / "classify", env={"LD_LIBRARY_PATH": description.parents[1]})


def test_firmware_builds_the_installed_sources_by_hand(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(firmware CXX)
        include({prefix}/share/trefoil/cmake/trefoil_micro.cmake)
        add_executable(by_hand {ROOT}/examples/firmware/by_hand.cpp)
        target_link_libraries(by_hand PRIVATE trefoil::micro)""")
    call("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build")
    call("cmake", "--build", tmp_path / "build")
    call(tmp_path / "build/by_hand")


def test_the_shared_library_shows_only_the_api_and_needs_only_the_runtime(prefix):
    [library] = prefix.rglob("libtrefoil.so")
    names = call("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library).splitlines()
    assert "typeinfo for trefoil::detail::FunctionBase" in names  # which every layer in a program derives from
    names = [re.sub("^(typeinfo|vtable) for ", "", name) for name in names]
    assert [name for name in names if not name.startswith("trefoil")] == []
    assert [name for name in names if re.match(r"trefoil::(cpu|opencl|graph|ops|simd|reference|onnx)::", name)] == []
    needed = set(re.findall(r"NEEDED.*\[([a-z+_]+)", call("readelf", "--dynamic", library)))
    assert needed <= {"libstdc++", "libm", "libgcc_s", "libc", "ld"}


def test_the_command_needs_neither_the_sources_nor_opencl(prefix, tmp_path):
    for path in (INT8_MODEL, LABELS, SNEAKER):
        shutil.copy(path, tmp_path)
    command = prefix / "bin/trefoil"
    assert "OpenCL" not in call("readelf", "--dynamic", command)
    assert not re.search(os.fsencode(re.escape(str(ROOT))) + b"/(cl_kernels|include|examples)", command.read_bytes())

    bare = {"cwd": tmp_path, "env": {"HOME": tmp_path, "OCL_ICD_VENDORS": tmp_path / "none"}}
    assert re.search(r"opencl +unavailable", call(command, "devices", **bare))
    best = call(command, "run", INT8_MODEL.name, "--input", SNEAKER.name, "--labels", LABELS.name, **bare)
    assert best.splitlines()[0].endswith("Sneaker")
    call(command, "compile", INT8_MODEL.name, "-o", "firmware", **bare)
    call("c++", "-std=c++17", "-fsyntax-only", *(tmp_path / "firmware").glob("*.cpp"))


def test_the_deb_and_the_tarball(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [deb], [tarball] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    assert "/bin/trefoil\n" in call("tar", "--list", "--file", tarball)
    call("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert "cpu" in call(tmp_path / "root/usr/bin/trefoil", "devices")
    build_project(tmp_path / "user", f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr")
    assert_programs_work(tmp_path / "user")
