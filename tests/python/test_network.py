"""trefoil.Network, from the module that `scripts/test python` installs outside the checkout."""

import gc
import importlib.metadata
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
from paths import FLOAT_MODEL, INT8_MODEL, ROOT
from trefoil import BadFileError, CancelledError, Error, InvalidArgumentError, Model, Network, UnsupportedError

SEQUENCE = """(float[1, n, 2] x, int64[n] ids) => (float[1, n, 2] y, float[1, 2] mean)
    <float[2, 2] w = {0.5, -1, 2, 0.25}, float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
    hidden = MatMul(x, w)
    rows = Gather(table, ids)
    sum = Add(hidden, rows)
    y = Softmax(sum)
    mean = ReduceMean<axes = [1], keepdims = 0>(y)
}"""
CACHE = """(float[1, n] x, float[1, p] past) => (float[1, 1] total, float[1, t] present) {
    present = Concat<axis = 1>(past, x)
    total = ReduceSum(present)
}"""
LOOP = """(int64 count, float[64] x) => (float[64] y) {
    y = Loop(count, , x) <body = body (int64 i, bool go, float[64] a) => (bool again, float[64] b) {
        again = Identity(go)
        b = Tanh(a)
    }>
}"""


def model(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}').SerializeToString()


def identity(element):
    return model(f"({element}[n] x) => ({element}[n] y) {{ y = Identity(x) }}")


def sequence(length):
    random = np.random.default_rng(length)
    return {"x": random.standard_normal((1, length, 2), np.float32), "ids": random.integers(0, 3, length)}


def test_numpy_is_the_only_dependency_and_the_types_are_included():
    assert importlib.metadata.requires("trefoil") == ["numpy>=1.23"]
    assert {"py.typed", "_native.pyi"} <= {file.name for file in importlib.metadata.files("trefoil")}


def test_each_length_agrees_with_the_command(trefoil, tmp_path, backend):
    (tmp_path / "model.onnx").write_bytes(model(SEQUENCE))
    network = Network(tmp_path / "model.onnx", backend)
    for length in (3, 200, 1, 3):
        inputs = sequence(length)
        for name, array in inputs.items():
            np.save(name, array)
        expected = trefoil.outputs("model.onnx", "--input", "x.npy", "ids.npy", "--backend", backend)
        for given in (inputs, dict(reversed(inputs.items())), list(inputs.values()), tuple(inputs.values())):
            outputs = network.run(given)
            assert list(outputs) == ["y", "mean"]
            for output, reference in zip(outputs.values(), expected, strict=True):
                np.testing.assert_allclose(output, reference, rtol=1e-6, strict=True)


def test_ports_describe_the_file():
    x, ids = Model(model(SEQUENCE)).inputs
    assert (x.name, x.dtype, x.shape, ids.dtype, ids.shape) == ("x", np.float32, (1, None, 2), np.int64, (None,))


def test_a_model_that_is_too_large_for_a_length_of_one_is_planned_by_its_first_run():
    pool = "(float[1, 1, n] x) => (float[1, 1, m] y) { y = MaxPool<kernel_shape = [3]>(x) }"
    assert Network(model(pool)).run([[[[1, 2, 3, 4]]]])["y"].tolist() == [[[3, 4]]]


def test_a_shape_may_depend_on_values():
    network = Network(model("(float[4] x) => (int64[1, n] y) { y = NonZero(x) }"))
    assert network.run([[0, 1, 0, 1]])["y"].tolist() == [[1, 3]]
    assert network.run([[0, 0, 0, 0]])["y"].shape == (1, 0)
    assert network.run([[1, 1, 1, 0]])["y"].tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("float", "f4"), ("float16", "f2"), ("int8", "i1"), ("uint8", "u1"), ("int32", "i4"), ("bool", "?")],
)
def test_every_layout_of_an_array_gives_the_same_values(element, dtype):
    network = Network(identity(element))
    values = np.array([1, 0, 1, 1, 0, 0], dtype)
    unaligned = np.frombuffer(b"\0" + values.tobytes(), dtype, offset=1)
    for array in (values, values[::-2], unaligned, values.astype(values.dtype.newbyteorder()), values[:0]):
        np.testing.assert_array_equal(network.run(array)["y"], array.astype(dtype), strict=True)


def test_results_belong_to_the_caller_and_inputs_are_left_alone():
    network = Network(model("(float[n] x) => (float[n] y) { y = Neg(x) }"))
    x = np.ones(100_000, np.float32)
    first, second = network.run([x])["y"], network.run([x * 2])["y"]
    del network
    gc.collect()
    assert (x == 1).all()
    assert (first == -1).all()
    assert (second == -2).all()


def test_a_large_result_is_not_overwritten_while_any_view_of_it_lives():
    network = Network(identity("float"))
    inputs = [np.full(100_000 + (value == 4), value, np.float32) for value in range(8)]
    views = [memoryview(network.run([inputs[0]])["y"]), network.run([inputs[1]])["y"][::2]]
    for x in inputs:
        np.testing.assert_array_equal(network.run([x])["y"], x)
    del network
    assert [np.unique(view).tolist() for view in views] == [[0], [1]]


def test_types_are_converted_only_where_no_meaning_is_lost():
    floats, integers = Network(identity("float")), Network(identity("int32"))
    assert floats.run([np.array([0.5])])["y"].tolist() == [0.5]
    assert integers.run([np.array([7], np.int64)])["y"].tolist() == [7]
    with pytest.raises(InvalidArgumentError, match="'x' takes float32, and was given uint8"):
        floats.run([np.array([255], np.uint8)])
    with pytest.raises(InvalidArgumentError, match="takes int32, and was given float64"):
        integers.run([[0.5]])
    with pytest.raises(InvalidArgumentError, match="values outside"):
        integers.run([[2**31]])


def test_quantised_ports_convert_real_values():
    image = np.random.default_rng(0).random((1, 28, 28, 1), np.float32)
    network = Network(INT8_MODEL)
    (source,), (result,) = network.inputs, network.outputs
    scores = result.dequantize(network.run([source.quantize(image)])[result.name])
    np.testing.assert_allclose(scores, *Network(FLOAT_MODEL).run([image]).values(), atol=0.1)
    assert source.quantize([-np.inf, 0, np.inf]).tolist() == [-128, source.zero_point, 127]
    # Dark pixels would fit in int8, and stand for something else there.
    for wrong in (image, np.zeros(image.shape, np.uint8)):
        with pytest.raises(InvalidArgumentError, match="it is quantised"):
            network.run([wrong])


def test_a_state_grows_is_read_replaced_and_reset(backend):
    network = Network(model(CACHE), backend, states={"past": "present"}, shapes={"past": (1, 0)})
    assert {name: each.item() for name, each in network.run([[[1, 2]]]).items()} == {"total": 3}
    for _ in range(40):
        total = network.run({"x": [[1]]})["total"]
    assert total == 43
    assert network.state("past").tolist() == [[1, 2] + [1] * 40]
    assert network.run({"x": [[1]], "past": [[10, 20]]})["total"] == 31
    network.reset()
    assert network.run([[[5]]])["total"] == 5


def test_a_state_of_unknown_shape_is_not_guessed():
    with pytest.raises(InvalidArgumentError, match="'past' has the shape"):
        Network(model(CACHE), states={"past": "present"})


def test_a_new_shape_does_not_silently_reset_the_models_own_state():
    network, twin = (Network(ROOT / "tests/compatibility/0.2/stateful.tflite") for _ in range(2))
    frame = np.full(network.inputs[0].shape, 100, network.inputs[0].dtype)
    first, second = twin.run([frame]), twin.run([frame])
    assert any((first[name] != second[name]).any() for name in first)
    network.run([frame])
    with pytest.raises(InvalidArgumentError, match=r"call reset\(\) first"):
        network.run([np.concatenate([frame, frame], axis=1)])
    np.testing.assert_equal(network.run([frame]), second)


def test_taps_and_profiles():
    network, inputs = Network(model(SEQUENCE), taps=["hidden", "y"]), sequence(4)
    outputs = network.run(inputs)
    assert list(outputs) == ["y", "mean", "hidden", "y:3"]
    np.testing.assert_allclose(outputs["hidden"], inputs["x"] @ [[0.5, -1], [2, 0.25]], atol=1e-6)
    assert "Softmax" in {layer.op for layer in network.profile(sequence(9)) if layer.backend == "cpu"}


def test_half_precision_is_close_but_not_equal():
    inputs = sequence(50)
    full, half = (Network(model(SEQUENCE), half_precision=flag).run(inputs)["y"] for flag in (False, True))
    assert 0 < np.abs(full - half).max() < 0.01


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "got 0 inputs, and the model takes 2: 'x', 'ids'"),
        ({"x": [[[0, 0]]]}, "no array is given for 'ids'"),
        ({"z": 0}, "no input named 'z'; it has 'x', 'ids'"),
        ([[0, 0], [0]], "wrong rank"),
        ([np.zeros((1,) * 9), [0]], "up to 8 axes"),
        ([np.zeros((1, 2, 5)), [0, 0]], "MatMul"),
    ],
)
def test_a_wrong_input_is_named_and_the_network_runs_on(inputs, message):
    network = Network(model(SEQUENCE))
    before = network.run(sequence(3))
    with pytest.raises(Error, match=message):
        network.run(inputs)
    np.testing.assert_equal(network.run(sequence(3)), before)


def test_errors_have_a_kind_and_the_message_of_the_library(tmp_path):
    with pytest.raises(BadFileError, match=r"absent\.onnx"):
        Network(tmp_path / "absent.onnx")
    with pytest.raises(BadFileError):
        Network(FLOAT_MODEL.read_bytes()[:100])
    with pytest.raises(UnsupportedError, match="Unheard"):
        Network(model("(float[n] x) => (float[n] y) { y = Unheard(x) }"))
    with pytest.raises(InvalidArgumentError, match="no tensor named 'absent'"):
        Network(FLOAT_MODEL, taps=["absent"])
    with pytest.raises(InvalidArgumentError, match="not 'gpu'"):
        Network(FLOAT_MODEL, "gpu")
    with pytest.raises(Error, match="limit"):
        Network(Model(FLOAT_MODEL, max_nodes=1))


@pytest.mark.parametrize(
    "option", [{"threads": 1.5}, {"seed": -1}, {"cache_capacity": 2**31}, {"shapes": {"ids": [None]}}]
)
def test_a_wrong_number_is_refused_by_its_name(option):
    with pytest.raises(InvalidArgumentError, match=f"{next(iter(option))[:5]}.* must be a whole number"):
        Network(model(SEQUENCE), **option)


def test_another_thread_goes_on_during_a_run_and_cancels_it():
    network, x = Network(Model(model(LOOP), max_iterations=2**62)), np.ones(64, np.float32)
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(network.run, [2**60, x])
        while not endless.done():
            time.sleep(0.01)
            network.cancel()
    assert isinstance(endless.exception(), CancelledError)
    np.testing.assert_allclose(network.run([1, x])["y"], np.tanh(x), rtol=1e-6)


def test_threads_may_share_a_network():
    network, start = Network(identity("int32")), threading.Barrier(4)

    def work(length):
        start.wait()
        return all(network.run([[length] * length])["y"].tolist() == [length] * length for _ in range(500))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [1, 20, 300, 50]))
