"""Holds .tflite models whose shapes or steps depend on values to LiteRT."""

import numpy as np
import pytest
from dynamic_tflite_models import FLOATS, MODELS, growing_loop, integers, list_loop, with_arguments
from tflite_models import Model, Node, options


@pytest.mark.parametrize("name", MODELS)
def test_results_are_those_of_litert(trefoil, backend, name):
    outputs = trefoil.outputs(*MODELS[name].save(trefoil.folder), "--backend", backend)
    for got, wanted in zip(outputs, MODELS[name].expected(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_a_loop_is_held_to_the_limit_on_iterations(trefoil):
    assert "the limit on iterations is 5" in trefoil.refusal(
        *growing_loop(6).save(trefoil.folder), "--max-iterations=5"
    )


def test_a_loop_may_not_write_beyond_its_list(trefoil):
    message = trefoil.refusal(*list_loop(6).save(trefoil.folder))
    assert "iteration 5" in message
    assert "index" in message


def test_values_that_make_no_shape_are_refused_by_the_name_of_their_node(trefoil):
    assert "TILE 't2'" in trefoil.refusal(*with_arguments("TILE", [2, -1, 3]).save(trefoil.folder))


def test_firmware_needs_a_static_model(trefoil):
    growing_loop(1).save(trefoil.folder)
    assert "depend on values" in trefoil("compile", "model.tflite", "--name", "m", "-o", "firmware", status=1).stderr


@pytest.mark.parametrize(("operator", "mean", "variance"), [("UNIFORM", 0.5, 1 / 12), ("STANDARD_NORMAL", 0, 1)])
def test_random_numbers_have_their_distribution_and_follow_the_seed(trefoil, operator, mean, variance):
    node = Node(f"RANDOM_{operator}", [integers([100, 200])], FLOATS, options("Random"))
    arguments = Model([node]).save(trefoil.folder)
    first, again, other = (trefoil.outputs(*arguments, "--seed", seed)[0] for seed in "112")
    np.testing.assert_allclose([first.mean(), first.var()], [mean, variance], atol=0.03)
    assert first.shape == (100, 200)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
