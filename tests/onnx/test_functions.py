"""Operators that a model defines for itself."""

import numpy as np
import onnx
import pytest
from graphs import MODEL
from onnx import AttributeProto, TensorProto, helper

X = np.float32([[[1, -2], [3, 0.5]], [[-1, 2], [0, -4]]])


def node(operator, inputs, outputs, overload=None, **attributes):
    """Names are separated by commas, and an operator in lower case is one of the model's functions."""
    domain = "local" if operator.islower() else ""
    references = {name: value for name, value in attributes.items() if isinstance(value, tuple)}
    values = {name: value for name, value in attributes.items() if name not in references}
    made = helper.make_node(operator, inputs.split(",") if inputs else [], outputs.split(","), domain=domain, **values)
    made.overload = overload or ""
    for name, (reference, kind) in references.items():
        made.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=kind))
    return made


def function(name, inputs, outputs, *nodes, opset=21, overload=None, **defaults):
    return helper.make_function(
        "local" if name.islower() else "",
        name,
        inputs.split(","),
        outputs.split(","),
        nodes,
        [helper.make_opsetid("", opset)],
        attribute_protos=[helper.make_attribute(*default) for default in defaults.items()],
        overload=overload,
    )


def graph(outputs, *nodes, inputs=()):
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs.split(",")]
    return helper.make_graph(nodes, "graph", inputs, ports)


def save(functions, outputs, *nodes):
    main = graph(outputs, *nodes, inputs=[helper.make_tensor_value_info("x", TensorProto.FLOAT, X.shape)])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    onnx.save(helper.make_model(main, opset_imports=opsets, functions=functions), MODEL)
    np.save("x.npy", X)
    return [MODEL, "--input", "x.npy"]


def check(trefoil, arguments, *wanted):
    for got, values in zip(trefoil.outputs(*arguments), wanted, strict=True):
        np.testing.assert_allclose(got, values, rtol=1e-5)


def leaky(slope):
    return np.where(X < 0, slope * X, X)


def test_each_call_has_tensors_of_its_own(trefoil):
    cube = function("cube", "x", "y", node("Mul", "x,x", "t"), node("Mul", "t,x", "y"))
    ninth = function("ninth", "y", "x", node("cube", "y", "t"), node("cube", "t", "x"))
    # The first name is the one that an inner tensor would get.
    nodes = node("Neg", "x", "ninth_1/t"), node("ninth", "ninth_1/t", "t"), node("cube", "x", "y")
    check(trefoil, save([ninth, cube], "t,y,ninth_1/t", *nodes), -(X**9), X**3, -X)


def test_an_attribute_comes_from_the_call_or_the_function_or_the_operator(trefoil):
    body = node("LeakyRelu", "x", "y", alpha=("slope", AttributeProto.FLOAT))
    functions = [
        function("plain", "x", "y", body),
        function("preset", "x", "y", body, slope=0.25),
        function("outer", "x", "y", node("preset", "x", "y", slope=("gain", AttributeProto.FLOAT))),
    ]
    nodes = node("outer", "x", "a", gain=0.5), node("outer", "x", "b"), node("plain", "x", "c")
    check(trefoil, save(functions, "a,b,c", *nodes), leaky(0.5), leaky(0.25), leaky(0.01))


def test_overloads_are_different_functions(trefoil):
    functions = [function("f", "x", "y", node(name, "x", "y"), overload=name) for name in ["Neg", "Abs"]]
    check(trefoil, save(functions, "a,b", node("f", "x", "a", "Abs"), node("f", "x", "b", "Neg")), abs(X), -X)


def test_a_function_has_its_own_operator_set(trefoil):
    old = function("old", "x", "y", node("Softmax", "x", "y"), opset=11)
    wanted = [np.exp(X) / np.exp(X).sum(axes, keepdims=True) for axes in [(1, 2), 2]]
    check(trefoil, save([old], "a,b", node("old", "x", "a"), node("Softmax", "x", "b")), *wanted)


def test_inputs_and_outputs_may_be_left_out(trefoil):
    f = function("f", "x,least,most", "y,z", node("Clip", "x,least,most", "y"), node("Neg", "y", "z"))
    nodes = node("Constant", "", "one", value_float=1.0), node("f", "x,,one", ",a"), node("f", "x,one", "b")
    check(trefoil, save([f], "a,b", *nodes), -np.minimum(X, 1), np.maximum(X, 1))


def test_an_output_may_be_an_input_or_another_output(trefoil):
    f = function("f", "x", "x,y,y", node("Neg", "x", "y"))
    check(trefoil, save([f], "a,b,c", node("f", "x", "a,b,c")), X, -X, -X)


def test_graphs_inside_a_function_see_its_tensors_and_attributes(trefoil):
    own = graph("r", node("LeakyRelu", "t", "r", alpha=("slope", AttributeProto.FLOAT)))
    choice = node("If", "c", "y", then_branch=own, else_branch=("otherwise", AttributeProto.GRAPH))
    functions = [
        function("choose", "c,x", "y", node("Identity", "x", "t"), choice),
        function("negate", "x", "y", node("Neg", "x", "y")),
    ]
    nodes = [node("Abs", "x", "t")]
    for name, flag in [("a", True), ("b", False)]:
        nodes.append(node("Constant", "", f"{flag}", value=helper.make_tensor("", TensorProto.BOOL, [], [flag])))
        nodes.append(node("choose", f"{flag},x", name, slope=0.5, otherwise=graph("r", node("negate", "t", "r"))))
    check(trefoil, save(functions, "a,b", *nodes), leaky(0.5), -abs(X))


def test_a_known_operator_ignores_a_function_of_its_name(trefoil):
    check(trefoil, save([function("Relu", "x", "y", node("Crumple", "x", "y"))], "y", node("Relu", "x", "y")), leaky(0))


def chain(length, calls, *last):
    """Each function calls the next so many times."""
    functions = [function(f"f{length}", "t0", "y", *(last or [node("Neg", "t0", "y")]))]
    for level in range(length):
        nodes = [node(f"f{level + 1}", f"t{i}", f"t{i + 1}") for i in range(calls)]
        functions.append(function(f"f{level}", "t0", f"t{calls}", *nodes))
    return functions


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        (chain(2, 1, node("f1", "t0", "y")), "function 'local.f1' calls itself"),
        (chain(40, 1), "the limit on nesting is 32"),
        (chain(30, 2), "the limit on nodes is 1000000"),
        (chain(16, 2, node("Constant", "", "y", value_string=b"x" * 2**17)), "the limit on total bytes"),
        (chain(0, 1) * 2, "function 'local.f0' is defined twice"),
        (chain(1, 1, node("Neg", "x", "y")), "used before anything writes it: 'f1_2/x'"),
        ([*chain(0, 1, node("g", "t0,t0", "y")), function("g", "x", "x")], "is called with 2 and 1"),
    ],
)
def test_a_bad_function_is_refused(trefoil, functions, cause):
    assert cause in trefoil.refusal(*save(functions, "y", node("f0", "x", "y")))


def test_graphs_that_double_as_they_are_passed_on_are_counted(trefoil):
    given = ("g", AttributeProto.GRAPH)
    doubled = graph("r", node("If", "x", "r", then_branch=given, else_branch=given))
    functions = [function(f"f{i}", "x", "y", node(f"f{i + 1}", "x", "y", g=doubled)) for i in range(12)]
    arguments = save(functions, "y", node("f0", "x", "y", g=graph("x")))
    assert "the limit on nodes is 1000" in trefoil.refusal(*arguments, "--max-nodes", "1000")
