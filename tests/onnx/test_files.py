"""How a file may store a model, and what happens when it is damaged or beyond Trefoil."""

import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import COMMAND
from graphs import MODEL, Graph
from onnx import TensorProto, helper


def classifier():
    g = Graph()
    x = g.input(g.floats(2, 3, 6, 4), declared=["batch", 3, "height", "width"])
    x = g.MaxPool(g.Conv(x, g.floats(2, 3, 3, 3), g.floats(2), pads=[1, 1, 1, 1]), kernel_shape=[2, 2], strides=[2, 2])
    rows = g.Concat(g.Slice(g.Shape(x), [0], [1]), [-1], axis=0)
    return g, g.Softmax(g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), rows))


def branch(operator, *inputs, **attributes):
    node = helper.make_node(operator, inputs, ["result"], **attributes)
    return helper.make_graph([node], "branch", [], [helper.make_tensor_value_info("result", TensorProto.FLOAT, None)])


def test_inputs_set_the_open_axes(trefoil, backend):
    g, y = classifier()
    assert g.check(trefoil, y, backend=backend)[0].shape == (2, 12)


def test_check_takes_the_open_axes(trefoil):
    g = Graph()
    g.save(g.Reshape(g.input(g.floats(2, 3), declared=["batch", 3]), [6]))
    trefoil("check", MODEL, status=1)
    assert "ready on" in trefoil("check", MODEL, "--shape", "2,3").stdout


def test_an_open_axis_is_declared_as_one(trefoil):
    g = Graph()
    g.save(g.Relu(g.input(g.floats(2, 3), declared=["batch", 3])))
    assert "[1, 3]" in trefoil("check", MODEL).stdout


@pytest.mark.parametrize("rows", [1, 2])
def test_a_shape_chooses_a_branch(trefoil, rows):
    g = Graph()
    x = g.input(g.floats(rows, 3), declared=["rows", 3])
    g.check(trefoil, g.If(g.Equal(g.Size(x), 3), then_branch=branch("Neg", x), else_branch=branch("Exp", x)))


def test_an_input_may_give_a_shape(trefoil):
    g = Graph()
    g.check(trefoil, g.Reshape(g.input(g.floats(2, 6)), g.Abs(g.input(np.int64([3, -4])))))
    assert "ready" in trefoil("check", MODEL).stdout
    assert trefoil.report("bench", MODEL, *g.input_arguments(), "--profile")["nodes"]


def test_weights_may_be_listed_as_inputs_and_stored_as_lists(trefoil):
    g = Graph()
    g.constants.append(helper.make_tensor("weights", TensorProto.FLOAT16, [3], [1.5, -2, 3]))
    y = g.Mul(g.input(g.floats(3)), g.Cast("weights", to=TensorProto.FLOAT))
    g.ports.insert(0, helper.make_tensor_value_info("weights", TensorProto.FLOAT16, [3]))
    g.check(trefoil, y)


@pytest.mark.parametrize("declare", [helper.make_empty_tensor_value_info, lambda name: onnx.ValueInfoProto(name=name)])
def test_an_output_needs_only_a_name(trefoil, declare):
    g = Graph()
    y = g.ArgMax(g.input(np.float32([1, 3, 2])))
    arguments = g.save(y)
    model = g.model()
    model.graph.output.append(declare(y))
    onnx.save(model, MODEL)
    assert "ready on" in trefoil("check", MODEL).stdout
    np.testing.assert_array_equal(trefoil.outputs(*arguments)[0], np.int64([1]), strict=True)


def test_an_output_must_have_the_type_that_it_declares(trefoil):
    g = Graph()
    onnx.save(g.model(g.ArgMax(g.input(g.floats(3))), element=TensorProto.FLOAT), MODEL)
    assert "is declared as F32 and computed as S64" in trefoil("check", MODEL, status=1).stderr


def test_all_unsupported_nodes_are_named_at_once(trefoil):
    g = Graph()
    message = trefoil.refusal(*g.save(g.Crumple(g.Relu(g.Fold(g.input(g.floats(2, 2)))))))
    assert "2 of 3 nodes" in message
    assert "node 0 Fold 'Fold0': unsupported operator" in message
    assert "node 2 Crumple 'Crumple2': unsupported operator" in message


def save_with_external_data(**entries):
    """Puts the model in a folder of its own, and then overwrites what it says of its first constant's data."""
    g, y = classifier()
    path = Path("folder", MODEL)
    path.parent.mkdir()
    onnx.save(g.model(y), path, save_as_external_data=True, location="weights", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return [path, *g.input_arguments()], g.expected(y)


def test_external_data_is_read_from_the_models_folder(trefoil):
    arguments, wanted = save_with_external_data()
    np.testing.assert_allclose(trefoil.outputs(*arguments), wanted, atol=1e-6)


def test_external_data_is_read_from_a_cache_of_links(trefoil):
    """As Hugging Face lays it out. The data must still lie in one of the model's two folders."""
    arguments, wanted = save_with_external_data()
    Path("blobs").mkdir()
    for name, digest in [(MODEL, "1a"), ("weights", "2b")]:
        Path("folder", name).rename(f"blobs/{digest}")
        Path("folder", name).symlink_to(f"../blobs/{digest}")
    np.testing.assert_allclose(trefoil.outputs(*arguments), wanted, atol=1e-6)

    Path("blobs/2b").rename("elsewhere")
    Path("blobs/2b").symlink_to("../elsewhere")
    assert "must lie in the model's folder" in trefoil.refusal(*arguments)


def test_external_data_is_found_beside_the_target_of_a_link(trefoil):
    (path, *inputs), wanted = save_with_external_data()
    Path("link.onnx").symlink_to(path)
    np.testing.assert_allclose(trefoil.outputs("link.onnx", *inputs), wanted, atol=1e-6)


def test_external_data_need_not_be_aligned(trefoil):
    arguments, wanted = save_with_external_data(location="below/shifted", offset="1")
    Path("folder/below").mkdir()
    Path("folder/below/shifted").write_bytes(b"x" + Path("folder/weights").read_bytes())
    np.testing.assert_allclose(trefoil.outputs(*arguments), wanted, atol=1e-6)


@pytest.mark.parametrize("location", ["../folder2/weights", "{here}/folder/weights", "link", "linked/weights"])
def test_external_data_cannot_lie_elsewhere(trefoil, location):
    arguments, _ = save_with_external_data(location=location.format(here=Path.cwd()))
    Path("folder2").mkdir()
    Path("folder2/weights").write_bytes(Path("folder/weights").read_bytes())
    Path("folder/link").symlink_to("../folder2/weights")
    Path("folder/linked").symlink_to("../folder2")
    assert "must lie in the model's folder" in trefoil.refusal(*arguments)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent"}, "No such file"),
        ({"offset": str(2**64 - 1)}, "it needs 216 bytes"),
        ({"offset": "-4"}, "its offset is '-4'"),
        ({"length": "8"}, "takes 216 bytes, but it has 8"),
    ],
)
def test_external_data_must_be_all_there(trefoil, entries, cause):
    assert cause in trefoil.refusal(*save_with_external_data(**entries)[0])


def test_external_data_is_held_to_the_limit_before_it_is_read(trefoil):
    arguments, _ = save_with_external_data()
    with Path("folder/weights").open("ab") as weights:
        weights.truncate(2**33)
    assert "the limit on total bytes" in trefoil.refusal(*arguments)


def large_model():
    """Its 5 MiB of weights stay in the file, among small tensors that do not."""
    g = Graph()
    y = g.input(g.floats(1, 512))
    for _ in range(5):
        y = g.Add(g.MatMul(y, g.floats(512, 512) / 16), g.floats(512))
    return g, g.Where(g.floats(200, 512) > 0, y, g.Cast(g.floats(200, 512).astype(np.float64), to=TensorProto.FLOAT))


@pytest.mark.parametrize("storage", ["raw", "listed", "external"])
def test_the_weights_of_a_large_file_are_read_when_needed(trefoil, storage):
    g, y = large_model()
    [wanted] = g.expected(y)
    for tensor in g.constants:
        if storage == "listed" and tensor.data_type == TensorProto.FLOAT:
            tensor.float_data.extend(np.frombuffer(tensor.raw_data, np.float32).tolist())
            tensor.ClearField("raw_data")
    [got] = trefoil.outputs(*g.save(y, save_as_external_data=storage == "external", location="weights"))
    np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_external_files_may_outnumber_the_descriptors(trefoil):
    g = Graph()
    y = g.input(g.floats(2**15))
    for _ in range(40):
        y = g.Add(y, g.floats(2**15))
    [wanted] = g.expected(y)
    arguments = g.save(y, save_as_external_data=True, all_tensors_to_one_file=False)
    for path in Path().glob("constant*"):
        os.truncate(path, 5 << 20)
    limited = ["sh", "-c", 'ulimit -n 32 && exec "$@"', "sh", *COMMAND]
    subprocess.run([*limited, "run", *arguments, "--output-dir", "out"], check=True, capture_output=True)
    np.testing.assert_allclose(np.load(next(Path("out").iterdir())), wanted, atol=1e-5)


def test_a_truncated_file_is_refused(trefoil):
    g, y = classifier()
    arguments = g.save(y)
    whole = MODEL.read_bytes()
    for size in range(1, len(whole), 7):
        MODEL.write_bytes(whole[:size])
        assert "the ONNX model is damaged" in trefoil.refusal(*arguments)


def test_changed_bytes_never_crash(trefoil):
    g, y = classifier()
    arguments = g.save(y)
    whole = np.fromfile(MODEL, np.uint8)
    for _ in range(300):
        changed = whole.copy()
        changed[g.random.integers(whole.size)] = g.random.choice([0, 1, 2, 5, 7, 127, 128, 255])
        changed.tofile(MODEL)
        assert trefoil("run", *arguments, status=None).returncode in (0, 1)


def test_nesting_is_limited(trefoil):
    def field(number, payload):
        length = bytes((len(payload) >> shift & 127) | (128 if shift < 21 else 0) for shift in (0, 7, 14, 21))
        return bytes([number << 3 | 2]) + length + payload

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # a node, its attribute, and that one's graph
    MODEL.write_bytes(b"\x08\x09" + field(8, b"\x10\x15") + field(7, graph))
    assert "nested too deeply" in trefoil("check", MODEL, status=1).stderr


def test_nodes_may_come_in_any_order(trefoil):
    g = Graph()
    x = g.input(g.floats(3))
    doubled = g.Add(x, x)

    def branch(operator, inner):
        nodes = [helper.make_node("Neg", [inner], ["result"]), helper.make_node(operator, [doubled], [inner])]
        return helper.make_graph(nodes, "branch", [], [helper.make_tensor_value_info("result", 1, None)])

    # A name inside a branch is its own, even if a later node outside has it too.
    chosen = g.If(g.input(np.array(True)), then_branch=branch("Abs", "Sub2"), else_branch=branch("Exp", "other"))
    last = g.Sub(chosen, doubled)
    assert last == "Sub2"
    for order in itertools.permutations(list(g.nodes)):
        g.nodes = order
        [got] = trefoil.outputs(*g.save(last))
        np.testing.assert_array_equal(got, -np.abs(2 * g.feeds[x]) - 2 * g.feeds[x])


def test_a_tensor_must_be_written_before_it_is_read(trefoil):
    g = Graph()
    assert "used before anything writes it: 'Add0'" in trefoil.refusal(*g.save(g.Add(g.input(g.floats(2)), "Add0")))


@pytest.mark.parametrize(
    ("operator", "more_inputs", "attributes"),
    [
        ("Gelu", [], {"approximate": "sigmoid"}),
        ("DepthToSpace", [], {"mode": "crd", "blocksize": 2}),
        ("MaxPool", [], {"auto_pad": "SAME", "kernel_shape": [2, 2]}),
        ("Pad", [[0] * 8], {"mode": "symmetric"}),
        ("Resize", ["", np.float32([1, 1, 2, 2])], {"nearest_mode": "round"}),
        ("Resize", ["", "", [1, 4, 4, 4]], {"keep_aspect_ratio_policy": "fit"}),
        ("Resize", ["", "", [1, 4, 2, 2]], {"coordinate_transformation_mode": "crop"}),
    ],
)
def test_an_unknown_word_is_not_taken_for_the_default(trefoil, operator, more_inputs, attributes):
    g = Graph()
    y = getattr(g, operator)(g.input(g.floats(1, 4, 2, 2)), *more_inputs, **attributes)
    name, word = next(iter(attributes.items()))
    assert f"{name} is {word}; accepted: " in trefoil.refusal(*g.save(y))


@pytest.mark.parametrize(
    ("operator", "attributes", "cause"),
    [
        ("Relu", {"threshold": 1.0}, "unknown attribute: threshold"),
        ("LeakyRelu", {"alpha": 2}, "an attribute has the wrong type: alpha"),
        ("Softmax", {"axis": 1.0}, "an attribute has the wrong type: axis"),
        ("Gelu", {"approximate": 1}, "an attribute has the wrong type: approximate"),
        ("Transpose", {"perm": [1.0, 0.0]}, "an attribute has the wrong type: perm"),
    ],
)
def test_an_attribute_is_never_ignored(trefoil, operator, attributes, cause):
    g = Graph()
    assert cause in trefoil.refusal(*g.save(getattr(g, operator)(g.input(g.floats(2, 2)), **attributes)))


def test_an_attribute_with_no_value_is_zero(trefoil):
    g = Graph()
    y = g.ReduceSum(g.LeakyRelu(g.input(np.float32([-100, 2])), alpha=0.0), keepdims=0)
    g.nodes[0].attribute[0].ClearField("f")
    g.nodes[1].attribute[0].ClearField("i")
    np.testing.assert_array_equal(trefoil.outputs(*g.save(y))[0], np.float32(2), strict=True)


def test_statistics_for_each_pixel_are_refused_by_name(trefoil):
    g = Graph(opset=7)
    y = g.BatchNormalization(g.input(g.floats(1, 2, 3)), *[g.floats(2, 3) + 1] * 4, spatial=0)
    assert "spatial is 0; accepted: 1" in trefoil.refusal(*g.save(y))


def test_an_empty_word_is_the_default(trefoil):
    g = Graph()
    x = g.floats(1, 1, 2, 2)
    (result,) = trefoil.outputs(*g.save(g.MaxPool(g.input(x), auto_pad="", kernel_shape=[2, 2])))
    assert result.item() == x.max()


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ({}, [0, 0, 3, 3]),
        ({"nearest_mode": "ceil"}, [0, 3, 3, 3]),
        ({"mode": "linear", "coordinate_transformation_mode": "align_corners"}, [0, 1, 2, 3]),
    ],
)
def test_an_early_resize_heeds_later_attributes(trefoil, attributes, wanted):
    g = Graph(opset=10)
    y = g.Resize(g.input(np.float32([[[[0, 3]]]])), np.float32([1, 1, 1, 2]), **attributes)
    (result,) = trefoil.outputs(*g.save(y))
    np.testing.assert_allclose(result.ravel(), wanted, atol=1e-6)
