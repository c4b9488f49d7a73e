"""Every attribute and input of RNN, GRU and LSTM, against the standard's equations."""

import numpy as np
import pytest
from graphs import Graph

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, WIDTH, UNITS = 5, 3, 2, 4


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def step(operator, functions, options, x, weights, recurrent, bias, peepholes, state, cell):
    limit = options.get("clip", np.inf)
    f, g = (lambda value, function=function: function(value.clip(-limit, limit)) for function in functions[:2])
    input_bias, recurrent_bias = np.split(bias, 2)
    new = np.split(weights @ x + input_bias, GATES[operator])
    old = np.split(recurrent @ state + recurrent_bias, GATES[operator])
    if operator == "RNN":
        return f(new[0] + old[0]), cell
    if operator == "GRU":
        update, reset = f(new[0] + old[0]), f(new[1] + old[1])
        reset_first = (recurrent @ (reset * state) + recurrent_bias)[2 * UNITS :]
        candidate = g(new[2] + (reset * old[2] if options.get("linear_before_reset") else reset_first))
        return update * state + (1 - update) * candidate, cell
    peepholes = np.split(peepholes, 3)
    admit = f(new[0] + old[0] + peepholes[0] * cell)
    forget = 1 - admit if options.get("input_forget") else f(new[2] + old[2] + peepholes[2] * cell)
    cell = forget * cell + admit * g(new[3] + old[3])
    return f(new[1] + old[1] + peepholes[1] * cell) * functions[2](cell), cell


def check_layer(trefoil, backend, operator, functions=(sigmoid, np.tanh, np.tanh), lengths=None, peep=False, **options):
    """Runs both directions, from an initial state."""
    g = Graph()
    rows = GATES[operator] * UNITS
    x = g.floats(STEPS, BATCH, WIDTH)
    parameters = [g.floats(2, rows, WIDTH), g.floats(2, rows, UNITS), g.floats(2, 2 * rows)]
    peepholes = g.floats(2, 3 * UNITS) * peep
    states, cells = g.floats(2, BATCH, UNITS), g.floats(2, BATCH, UNITS)
    operands = [g.input(x), *parameters, "" if lengths is None else g.input(np.int32(lengths)), g.input(states)]
    if operator == "LSTM":
        operands += [g.input(cells), peepholes if peep else ""]
    getattr(g, operator)(*operands, direction="bidirectional", hidden_size=UNITS, **options)
    results = trefoil.outputs(*g.save(*g.results(3 if operator == "LSTM" else 2)), "--backend", backend)

    history = np.zeros((STEPS, 2, BATCH, UNITS), np.float32)
    for side, row in np.ndindex(2, BATCH):
        own = [array[side] for array in [*parameters, peepholes]]
        times = range(STEPS if lengths is None else lengths[row])
        state, cell = (states[side, row], cells[side, row]) if times else (0, 0)
        for time in reversed(times) if side else times:
            state, cell = step(operator, functions, options, x[time, row], *own, state, cell)
            history[time, side, row] = state
        states[side, row], cells[side, row] = state, cell
    for got, wanted in zip(results, [history, states, cells], strict=False):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("after", [0, 1])
def test_a_gru_resets_before_or_after_its_product(trefoil, backend, after):
    check_layer(trefoil, backend, "GRU", linear_before_reset=after)


def test_an_rnn_takes_relu(trefoil, backend):
    check_layer(trefoil, backend, "RNN", [relu, relu], activations=["Relu", "Relu"])


def test_an_lstm_takes_hard_sigmoids_and_parameters_go_to_the_functions_that_have_them(trefoil, backend):
    functions = [lambda x: (0.3 * x + 0.4).clip(0, 1), np.tanh, lambda x: np.maximum(x, 0.1 * x)]
    names = ["HardSigmoid", "Tanh", "LeakyRelu"] * 2
    check_layer(
        trefoil,
        backend,
        "LSTM",
        functions,
        activations=names,
        activation_alpha=[0.3, 0.1] * 2,
        activation_beta=[0.4] * 2,
    )


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Softsign", lambda x: x / (1 + abs(x))),
        ("Softplus", lambda x: np.logaddexp(x, 0)),
        ("ThresholdedRelu", lambda x: x * (x > 0.5)),
        ("Elu", lambda x: np.where(x < 0, 0.5 * np.expm1(x), x)),
        ("Affine", lambda x: 0.5 * x + 0.25),
        ("ScaledTanh", lambda x: 0.5 * np.tanh(0.25 * x)),
    ],
)
def test_the_other_activations(trefoil, name, function):
    options = {"activations": [name] * 2, "activation_alpha": [0.5] * 2, "activation_beta": [0.25] * 2}
    check_layer(trefoil, "cpu", "RNN", [function] * 2, **options)


@pytest.mark.parametrize("options", [{"peep": True}, {"input_forget": 1}, {"clip": 0.5}])
def test_an_lstm_takes_peepholes_coupled_gates_and_a_clip(trefoil, options):
    check_layer(trefoil, "cpu", "LSTM", **options)


@pytest.mark.parametrize("operator", GATES)
def test_each_sequence_has_its_own_length(trefoil, backend, operator):
    functions = [np.tanh if operator == "RNN" else sigmoid, np.tanh, np.tanh]
    check_layer(trefoil, backend, operator, functions, lengths=[2, STEPS, 0])


@pytest.mark.parametrize("length", [-1, STEPS + 1])
def test_a_length_outside_the_sequence_fails_the_run(trefoil, length):
    g = Graph()
    y = g.RNN(g.input(g.floats(STEPS, 1, 2)), g.floats(1, 3, 2), g.floats(1, 3, 3), "", g.input(np.int32([length])))
    assert f"length is out of range: got {length}; accepted: 0 to {STEPS}" in trefoil.refusal(*g.save(y))


def test_an_unknown_activation_is_refused_by_name(trefoil):
    g = Graph()
    y = g.RNN(g.input(g.floats(STEPS, 1, 2)), g.floats(1, 3, 2), g.floats(1, 3, 3), activations=["Gelu"])
    assert "an activation is Gelu; accepted: Sigmoid, Tanh" in trefoil.refusal(*g.save(y))
