"""Whatever the importer and the passes make of a random graph, it computes what the file says."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from random_graphs import RandomGraph

SEEDS_IN_A_TEST = 50


def run_node_by_node(graph):
    """On ONNX Runtime, as ONNX's own evaluator gets padded pooling wrong."""
    model = graph.g.model(*graph.outputs, element=onnx.TensorProto.FLOAT)
    model.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, graph.g.feeds)


@pytest.mark.parametrize("first_seed", range(0, 400, SEEDS_IN_A_TEST))
def test_results_are_those_of_onnx_runtime(trefoil, first_seed):
    for seed in range(first_seed, first_seed + SEEDS_IN_A_TEST):
        graph = RandomGraph(seed, most_elements=40_000 if seed % 2 else 2000, is_open=seed % 3 == 0)
        shutil.rmtree("out", ignore_errors=True)
        results = trefoil.outputs(*graph.g.save(*graph.outputs), "--threads", str(1 + seed % 4))
        for got, wanted in zip(results, run_node_by_node(graph), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True, err_msg=f"seed {seed}")
