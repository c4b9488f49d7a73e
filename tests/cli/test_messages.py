"""The command's refusals speak of its own flags, and of the real cause."""

import numpy as np
import pytest
from paths import FLOAT_MODEL, INT8_MODEL, SNEAKER
from tiny_models import identity_model, onnx_from_text

RUN = ["run", INT8_MODEL, "--input", SNEAKER]
COMPILE = ["compile", INT8_MODEL, "-o", "out"]
QUANTIZE = ["quantize", FLOAT_MODEL, "-o", "out.tflite", "--calibration", SNEAKER.parent]
LOOP = """g (float[2] x) => (float[2] y) {
    n = Constant<value = int64 {100}>()
    y = Loop(n, , x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
        d = Identity(c)  w = Neg(v) }> }"""


@pytest.mark.parametrize(
    ("command", "flag", "value"),
    [
        (RUN, "--max-tensor-bytes", "10"),
        (RUN, "--max-total-bytes", "10"),
        (RUN, "--max-nodes", "1"),
        (RUN, "--tap", "nothing"),
        (COMPILE, "--shape", "1,28"),
        (COMPILE, "--max-ram", "1"),
        (COMPILE, "--name", "1st"),
        (COMPILE, "--name", "math"),
        (COMPILE, "--arena-section", "a b"),
        (QUANTIZE, "--percentile", "7"),
        (QUANTIZE, "--min-cosine", "7"),
        (QUANTIZE, "--min-cosine", "1"),
        (QUANTIZE, "--keep-float", "nothing"),
        ([*QUANTIZE, "--scheme", "int4"], "--keep-int16", "CONV_2D"),
    ],
)
def test_a_refusal_names_the_flag_that_caused_it(trefoil, command, flag, value):
    assert flag in trefoil(*command, flag, value, status=1).stderr.splitlines()[-1]


@pytest.mark.parametrize("flag", ["--max-iterations", "--max-nesting"])
def test_the_limits_on_loops_name_their_flags(trefoil, flag):
    assert f"{flag} sets this limit" in trefoil("bench", onnx_from_text(LOOP), flag, "0", status=1).stderr


@pytest.mark.parametrize("command", [["check"], ["check", "--json"], ["diff"]])
def test_a_custom_operator_gets_no_advice_for_cpp(trefoil, command):
    done = trefoil(*command, identity_model([2], custom={0: "Odd"}), status=1)
    assert "`trefoil compile`" in done.stderr
    assert "::" not in done.stdout + done.stderr


@pytest.mark.parametrize("command", [["run", "--input"], ["diff", "--data"]])
def test_an_input_of_a_type_that_trefoil_lacks_is_not_blamed_on_the_file(trefoil, command):
    np.save("x.npy", np.uint32([1, 2]))
    message = trefoil(*command, "x.npy", identity_model([2], "uint32"), status=1).stderr
    assert "'in': unsupported data type: UINT32" in message
    assert "x.npy" not in message


def test_a_model_of_plain_bytes_is_not_called_quantised(trefoil):
    model = onnx_from_text("g (uint8[1,1,4,4] x) => (uint8[1,1,3,3] y) { y = MaxPool<kernel_shape = [2,2]>(x) }")
    message = trefoil("quantize", model, "--scheme", "int4", "-o", "out.tflite", status=1).stderr
    assert "only float layers can be quantised: 'y' is computed on 8-bit integers" in message
