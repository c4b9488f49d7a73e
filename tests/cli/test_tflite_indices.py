"""Indices that LiteRT refuses are errors here too, also in firmware."""

import numpy as np
import pytest
from test_compile import compile_as, run_program
from test_tflite_operators import run
from tflite_models import Model, Node, Result, Tensor, options

TABLE = Tensor(np.arange(12, dtype=np.float32).reshape(3, 4), is_constant=True)
FLOATS = [Result("float32")]


def given(*indices):
    return Tensor(np.array(indices, np.int32))


NODES = {
    "GATHER": lambda bad: Node("GATHER", [TABLE, given(0, bad)]),
    "batches": lambda bad: Node("GATHER", [TABLE, given(0, bad, 0)], options=options("Gather", axis=1, batchDims=1)),
    "GATHER_ND": lambda bad: Node("GATHER_ND", [TABLE, given([1, bad])]),
    "EMBEDDING_LOOKUP": lambda bad: Node("EMBEDDING_LOOKUP", [given(0, bad), TABLE], FLOATS),
    "SCATTER_ND": lambda bad: Node("SCATTER_ND", [given([1, bad]), Tensor(np.ones(1, np.float32)), [3, 4]], FLOATS),
}


@pytest.mark.parametrize("bad", [4, -1])
@pytest.mark.parametrize("name", NODES)
def test_a_run_names_the_index(trefoil, backend, name, bad):
    message = trefoil.refusal(*Model([NODES[name](bad)]).save(trefoil.folder), "--backend", backend)
    assert f"an index is out of range: got {bad} for an axis" in message


def test_what_release_0_1_quantised_still_counts_from_the_end(trefoil, backend):
    model = Model([NODES["GATHER"](-1)])
    model.file.description = "Quantised by Trefoil"
    [rows] = run(trefoil, model, backend)
    np.testing.assert_array_equal(rows, TABLE.data[[0, -1]])


def test_firmware_returns_an_error_and_makes_up_valid_indices(trefoil):
    one_row = Tensor(TABLE.data[:1], is_constant=True)
    Model([Node("GATHER", [one_row, given(*[0] * 20)])]).save(trefoil.folder)
    compile_as(trefoil, "model.tflite", "m")
    body = """static M_ARENA(a);
        for (int index = -1; index <= 1; ++index) {
          for (int i = 0; i < M_INPUT0_COUNT; ++i) m_input0(a)[i] = i == 19 ? index : 0;
          if (m_run(a, sizeof a) != (index == 0 ? TREFOIL_OK : TREFOIL_INDEX_OUT_OF_RANGE)) return 1;
          if (index == 0) continue;
          const trefoil_index_error error = m_index_error(a);
          if (error.index != index || __builtin_strncmp(error.node, "Gather '", 8) != 0) return 2;
        }
        return m_self_test(a, sizeof a);"""
    assert run_program(body, "m") == 0
