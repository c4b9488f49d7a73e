"""Trefoil inside a user's build, by FetchContent. The compiler is the NDK's: Clang and libc++, here for the host."""

import json
import os
import shutil
import subprocess

import onnx
import onnx.parser
import pytest
from paths import FASHION, FLOAT_MODEL, INT8_MODEL, RELEASES, ROOT, SNEAKER
from users import assert_classifies, assert_programs_work, build_project, call

CLANG = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_CXX_COMPILER=clang++", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
USER_FLAGS = ["-stdlib=libc++", "-fno-exceptions", "-fno-rtti", "-ffast-math"]
# PoCL installs signal handlers, which libjsig keeps from replacing the JVM's.
JAVA_ENVIRONMENT = os.environ | {"LD_PRELOAD": "/usr/lib/jvm/default-java/lib/libjsig.so"}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email="]
    call("git", "init", "--bare", "--initial-branch=main", folder)
    call(*git, "add", "--all")
    call(*git, "commit", "--message=Snapshot")
    return folder.as_uri()


def fetch_and_build(folder, repository, *definitions):
    flags = f"-DCMAKE_CXX_FLAGS={' '.join(USER_FLAGS)}"
    build_project(folder, f"-DREPOSITORY={repository}", *CLANG, flags, "-DTREFOIL_WERROR=ON", *definitions)


@pytest.fixture(scope="module")
def project(tmp_path_factory, repository):
    folder = tmp_path_factory.mktemp("user")
    fetch_and_build(folder, repository, "-DTREFOIL_BUILD_JNI=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    return folder


@pytest.fixture
def java(project):
    binding = project / "_deps/trefoil-build/bindings/java"
    return ["java", "-ea", "-Xcheck:jni", "-cp", binding / "trefoil.jar", f"-Djava.library.path={binding}"]


def test_programs_work(project):
    assert_programs_work(project)


def test_an_apps_fast_math_does_not_reach_the_kernels(project):
    assert call(project / "float_limits").split() == ["0.0000", "0.1824", "0.5000", "1.0000"]


def test_nothing_leaks_into_the_parent(project, tmp_path):
    commands = json.loads((project / "compile_commands.json").read_text())
    own = [entry["command"].split() for entry in commands if "_deps" not in entry["file"]]
    options = {word for command in own for word in command if word.startswith(("-W", "-f", "-O", "-m", "-D"))}
    assert own
    assert options <= set(USER_FLAGS)
    assert not [entry for entry in commands if any(part in entry["file"] for part in ("/tests/api", "cli", "_test"))]
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (project / "CMakeCache.txt").read_text()
    assert "Total Tests: 0" in call("ctest", "--test-dir", project, "--show-only")
    call("cmake", "--install", project, "--prefix", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_java_classifies(java):
    assert call(*java, ROOT / "examples/Classify.java", FLOAT_MODEL, SNEAKER).startswith("class 7 ")


def test_the_java_api(java, tmp_path):
    shutil.copy(INT8_MODEL, tmp_path / "model \N{T-SHIRT}.tflite")
    (tmp_path / "app.apk").write_bytes(bytes(100) + INT8_MODEL.read_bytes() + bytes(7))
    nonzero = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (int64[1, n] y) { y = NonZero(x) }'
    onnx.save(onnx.parser.parse_model(nonzero), tmp_path / "nonzero.onnx")
    with (tmp_path / "app.apk").open() as archive:
        options = {"stdin": archive, "cwd": tmp_path, "env": JAVA_ENVIRONMENT}
        assert call(*java, ROOT / "tests/packages/BindingTest.java", INT8_MODEL, **options) == "ok\n"


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_java_programs_of_earlier_releases(java, release):
    with (release / "quantized.tflite").open() as model:
        call(*java, "JavaApi.java", stdin=model, cwd=release, env=JAVA_ENVIRONMENT)


def test_the_jni_library_is_aligned_for_16_kb_pages(project):
    segments = call("readelf", "--segments", "--wide", next(project.rglob("libtrefoil_jni.so"))).splitlines()
    assert {line.split()[-1] for line in segments if " LOAD " in line} == {"0x4000"}


def test_parts_can_be_left_out(repository, tmp_path):
    fetch_and_build(tmp_path, repository, "-DTREFOIL_LEAVE_OUT=OpenCL,ONNX,QASYMM8_SIGNED,QASYMM8,QSYMM16,F16,LSTM")
    assert_classifies(tmp_path / "classify")
    assert b"clCreateContext" not in (tmp_path / "_deps/trefoil-build/libtrefoil.a").read_bytes()
    refusal = subprocess.run([tmp_path / "classify", INT8_MODEL, FASHION / "sneaker.pgm"], capture_output=True)
    assert refusal.returncode == 1
    assert b"QASYMM8_SIGNED" in refusal.stderr
    assert b"TREFOIL_LEAVE_OUT" in refusal.stderr
