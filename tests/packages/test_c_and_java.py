"""C and Java programs outside the checkout, against the installed package."""

import os
import shlex

import numpy as np
import onnx
import onnx.parser
import pytest
from paths import FLOAT_MODEL, IMAGES, LABELS, ROOT
from PIL import Image
from users import call

# PoCL installs signal handlers, which libjsig keeps from replacing the JVM's.
JAVA_ENVIRONMENT = os.environ | {"LD_PRELOAD": "/usr/lib/jvm/default-java/lib/libjsig.so"}
JAVA_SOURCES = [
    "examples/AnyLength.java",
    "examples/android/src/main/java/trefoil/example/FrameClassifier.java",
    "tests/packages/ClassifyFrame.java",
    "tests/packages/NetworkTest.java",
]


def save_model(path, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", ROOT / "build/host", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def java(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    call("cmake", "-GNinja", "-S", ROOT / "bindings/java", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", folder)
    call("javac", "-cp", folder / "trefoil.jar", "-d", folder, *(ROOT / source for source in JAVA_SOURCES))
    return ["java", "-ea", "-Xcheck:jni", "-cp", f"{folder}/trefoil.jar:{folder}", f"-Djava.library.path={folder}"]


@pytest.fixture
def c_program(prefix, tmp_path):
    [description] = prefix.rglob("trefoil.pc")
    flags = [
        *shlex.split(call("pkg-config", "--cflags", "--libs", description)),
        f"-Wl,-rpath,{description.parents[1]}",
    ]
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    call("cc", *strict, ROOT / "examples/any_length.c", *flags, "-o", tmp_path / "any_length")
    return [tmp_path / "any_length"]


@pytest.fixture
def java_program(java):
    return [*java, "AnyLength"]


@pytest.mark.parametrize("program", ["c_program", "java_program"])
def test_two_lengths_agree_with_the_command(program, prefix, request, tmp_path):
    attention = """g (int64[batch, length] ids) => (float[batch, length, 8] states) {
        x = Gather(table, ids)
        keys = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(x, keys)
        shares = Softmax(scores)
        states = MatMul(shares, x)
    }"""
    random = np.random.default_rng(1)
    save_model(tmp_path / "model.onnx", attention, table=random.normal(size=(50, 8)).astype(np.float32))
    expected = {}
    for length in (3, 11):
        ids = random.integers(50, size=(1, length))
        ids.tofile(tmp_path / f"{length}.raw")
        np.save(tmp_path / "ids.npy", ids)
        run = ["run", "model.onnx", "--backend", "cpu", "--input", "ids.npy", "--output-dir", str(length)]
        call(prefix / "bin/trefoil", *run, cwd=tmp_path)
        expected[length] = np.load(tmp_path / f"{length}/0.npy")

    # The first length comes again, so that the network shrinks as well as grows.
    lengths = (3, 11, 3)
    files = [f"{length}.raw" for length in lengths]
    printed = call(*request.getfixturevalue(program), "model.onnx", "ids", "states", *files, cwd=tmp_path)
    for length, line in zip(lengths, printed.splitlines(), strict=True):
        shape, *elements = line.split()
        assert shape == f"1x{length}x8"
        np.testing.assert_array_equal(np.array(elements, np.float32), expected[length].ravel())


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_java_reaches_shapes_state_memory_and_the_camera(java, device, request, tmp_path):
    if device == "opencl":
        request.getfixturevalue("opencl")
    graphs = {
        "sum": "g (float[1, n] x, float[1] bias) => (float[1, n] y) { sum = Add(x, bias) y = Abs(sum) }",
        "cache": """g (float[2, 1] token, float[2, n] past) => (float[2, m] present) {
            present = Concat<axis = 1>(past, token)
        }""",
        "loop": """g (float[2] x, int64 count) => (float[2] y) {
            y = Loop(count, , x) <body = b (int64 i, bool go, float[2] before) => (bool go, float[2] after) {
                after = Neg(before)
            }>
        }""",
    }
    for name, graph in graphs.items():
        save_model(tmp_path / f"{name}.onnx", graph)
    double = "g (float[1, 1] x) => (float[1, 1] y) { y = MatMul(x, two) }"
    save_model(tmp_path / "double.onnx", double, two=np.float32([[2]]))
    large = "g (float[1200000] x) => (float[1200000] y) { y = Add(x, weights) }"
    save_model(tmp_path / "large.onnx", large, weights=np.arange(1200000, dtype=np.float32))
    assert call(*java, "NetworkTest", device, cwd=tmp_path, env=JAVA_ENVIRONMENT) == "ok\n"


def save_frame(path, upright, u=128, v=128):
    """An NV21 frame from a camera on its side. `upright` is the luma of its middle square, and the rest is black."""
    frame = np.zeros((720, 704), np.uint8)
    frame[:480, 80:560] = np.rot90(upright)
    frame[480:, 0::2], frame[480:, 1::2] = v, u
    frame.tofile(path)
    return path


def test_the_android_example_names_dark_clothes_on_white(java, tmp_path):
    pictures = [Image.open(path).convert("L").resize((480, 480), Image.Resampling.NEAREST) for path in IMAGES]
    frames = [save_frame(tmp_path / f"{i}.nv21", 255 - np.array(picture)) for i, picture in enumerate(pictures)]
    labels = LABELS.read_text().lower().replace(" ", "_").splitlines()
    classes = call(*java, "ClassifyFrame", FLOAT_MODEL, *frames).split()
    assert [labels[int(number)] for number in classes] == [path.stem for path in IMAGES]


def test_the_android_example_gives_a_colour_model_rgb(java, tmp_path):
    mean = "g (float[1, 8, 8, 3] x) => (float[1, 3] y) { y = ReduceMean<axes = [1, 2], keepdims = 0>(x) }"
    save_model(tmp_path / "colours.onnx", mean)
    grey = np.full((480, 480), 128)
    red_green_blue = [(90, 240), (50, 30), (240, 110)]
    frames = [save_frame(tmp_path / f"{u}.nv21", grey, u, v) for u, v in red_green_blue]
    assert call(*java, "ClassifyFrame", tmp_path / "colours.onnx", *frames).split() == ["0", "1", "2"]
