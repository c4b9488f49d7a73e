"""Small files that ask for a great deal, in a process with little memory; and large ones that must load."""

import json
import subprocess

import numpy as np
import pytest
from conftest import COMMAND
from graphs import MODEL, Graph, operators_run
from onnx import helper, numpy_helper

NODES = 100_000
GRAPH, NODE, ATTRIBUTE = 7, 1, 5  # The format's numbers for these fields.
LISTS = {"inputs": [11], "outputs": [12], "operands": [NODE, 1], "results": [NODE, 2], "texts": [NODE, ATTRIBUTE, 9]}


def check_in_little_memory(*options, megabytes=400):
    limited = ["sh", "-c", f'ulimit -v {megabytes * 1024} && exec "$@"', "sh", *COMMAND]
    done = subprocess.run([*limited, "check", MODEL, *options], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stderr if done.returncode else None


def save_expanded(elements, copies=1):
    graph = Graph()
    x = graph.input(graph.floats(1))
    graph.save(*(graph.Expand(x, [elements]) for _ in range(copies)))


def test_a_tensor_past_the_limit_is_refused(trefoil):
    save_expanded(2**28 + 1)
    assert "limit on tensor bytes is 1073741824" in check_in_little_memory()


def test_memory_that_runs_out_within_the_limits_is_named(trefoil):
    save_expanded(2**28)
    assert "out of memory" in check_in_little_memory()


def test_constants_that_grow_are_stopped_before_memory_runs_out(trefoil):
    graph = Graph()
    y = graph.ConstantOfShape([2**22], value=numpy_helper.from_array(np.ones(1, np.float32)))
    for _ in range(1000):
        y = graph.Add(y, y)
    graph.save(y)
    assert "limit on total bytes is 100000000" in check_in_little_memory("--max-total-bytes", "100000000")
    assert check_in_little_memory(megabytes=500) is None


def ones(graph, *shape):
    return graph.ConstantOfShape(list(shape), value=numpy_helper.from_array(np.ones(1, np.float32)))


def nodes_left_to_the_run(trefoil):
    [ready] = json.loads(trefoil("check", MODEL, "--json").stdout)["ready"]
    return ready["nodes"]


def test_a_huge_constant_is_left_to_the_run(trefoil):
    graph = Graph()
    graph.save(graph.Add(graph.input(graph.floats(1)), graph.ReduceSum(graph.Sin(ones(graph, 250_000_000)))))
    assert nodes_left_to_the_run(trefoil) == 4


@pytest.mark.parametrize("operator", ["Abs", "ReduceMax"])
def test_folding_has_one_budget_for_the_whole_model(trefoil, operator):
    """Each node would be cheap enough by itself. Arithmetic on shapes is still folded after them."""
    graph = Graph()
    large = ones(graph, 2**20)
    y = graph.Sum(graph.input(graph.floats(1)), *(getattr(graph, operator)(large) for _ in range(100)))
    graph.save(graph.Reshape(y, graph.Mul(graph.Shape(y), [1])))
    assert 180 < nodes_left_to_the_run(trefoil) < 200


def test_sorting_a_constant_is_held_to_the_budget(trefoil):
    graph = Graph()
    y = ones(graph, 2**22)
    for n in range(12):
        graph.nodes.append(helper.make_node("TopK", [y, graph.name_of([2**22])], [y := f"top{n}", f"places{n}"]))
    graph.save(graph.Add(graph.input(graph.floats(1)), graph.ReduceMax(y)))
    assert nodes_left_to_the_run(trefoil) > 12


def test_weights_are_folded_after_the_budget_for_other_constants_is_spent(trefoil):
    graph = Graph()
    spend_the_spare_budget(graph)
    graph.save(graph.Conv(graph.input(graph.floats(1, 64, 4, 4)), graph.Neg(graph.floats(64, 64, 3, 3))))
    assert operators_run(trefoil) == ["Permute", "Convolution", "Permute"]


def spend_the_spare_budget(graph):
    large = ones(graph, 2**21)
    for size in [2**20] * 20 + [2**n for n in range(19, 7, -1)]:
        graph.Abs(graph.Slice(large, [0], [size]))


def test_weights_in_blocks_or_quantised_in_the_file_are_folded_too(trefoil):
    graph = Graph()
    spend_the_spare_budget(graph)
    y = graph.input(graph.floats(1, 64))
    scales, zeros, blocks = np.full((2, 64), 0.01, np.float32), np.full((2, 64), 128, np.uint8), {"block_size": 32}
    for _ in range(3):
        levels = graph.random.integers(0, 256, (64, 64), np.uint8)
        y = graph.MatMul(y, graph.DequantizeLinear(levels, scales, zeros, axis=0, **blocks))
    for _ in range(3):
        levels = graph.QuantizeLinear(graph.floats(64, 64), scales, zeros, axis=0, **blocks)
        y = graph.MatMul(y, graph.DequantizeLinear(levels, scales, zeros, axis=0, **blocks))
    graph.save(y)
    assert operators_run(trefoil) == ["LowBitFullyConnected"] * 6


def causal_mask(g):
    hidden = g.Sub(1.0, g.Trilu(ones(g, 2048, 2048), upper=0))
    return g.Slice(g.Unsqueeze(g.Mul(hidden, -1e4), [0]), [3, 0], [7, 6], [1, 2])


def position_table(g):
    angles = g.Mul(g.Reshape(g.Range(0.0, 2048.0, 1.0), [2048, 1]), g.floats(3))
    return g.Slice(g.Concat(g.Sin(angles), g.Cos(angles), axis=1), [9], [1], [0], [-2])


@pytest.mark.parametrize("table", [causal_mask, position_table])
def test_only_the_slice_of_a_large_table_is_computed(trefoil, table):
    graph = Graph()
    spend_the_spare_budget(graph)
    graph.check(trefoil, graph.Add(graph.input(graph.floats(4, 6)), table(graph)))
    assert operators_run(trefoil) == ["Add"]


def test_a_table_of_doubles_is_folded(trefoil):
    graph = Graph()
    table = graph.Mul(np.float64(graph.floats(300, 1)), np.float64(graph.floats(300)))
    graph.check(trefoil, graph.Add(graph.input(graph.floats(300, 300)), graph.Cast(table, to=1)))
    assert operators_run(trefoil) == ["Add"]


def test_a_constant_left_to_the_run_has_the_right_value(trefoil):
    graph = Graph()
    y = ones(graph, 2**20)
    for _ in range(21):
        y = graph.Sin(y)
    graph.check(trefoil, graph.Add(graph.input(graph.floats(1)), graph.ReduceMax(y)))
    assert nodes_left_to_the_run(trefoil) > 2


def test_ranges_have_one_budget_for_the_whole_model(trefoil):
    graph = Graph()
    ranges = [graph.Range(*map(np.int32, [n, 2**22 + n, 1])) for n in range(200)]
    graph.save(graph.Sum(graph.input(graph.floats(1)), *(graph.Cast(graph.ReduceMax(r), to=1) for r in ranges)))
    assert "tables are too long" in check_in_little_memory(megabytes=500)


def test_each_limit_can_be_moved(trefoil):
    save_expanded(10**6, copies=3)
    assert check_in_little_memory() is None
    assert "limit on tensor bytes is 3999999" in check_in_little_memory("--max-tensor-bytes", "3999999")
    assert "limit on total bytes is 11000000" in check_in_little_memory("--max-total-bytes", "11000000")
    assert "limit on nodes is 2" in check_in_little_memory("--max-nodes", "2")
    trefoil("check", MODEL, "--max-nodes", "-1", status=2)


def save_empty_entries(*fields):
    """A graph in which the last of these fields, each inside the one before it, comes millions of times."""
    encoded = bytes([fields[-1] << 3 | 2, 0]) * 2**23
    for field in reversed([GRAPH, *fields[:-1]]):
        length = [len(encoded) >> shift & 127 | (128 if shift < 21 else 0) for shift in (0, 7, 14, 21)]
        encoded = bytes([field << 3 | 2, *length]) + encoded
    MODEL.write_bytes(b"\x08\x08\x42\x02\x10\x15" + encoded)


def test_millions_of_nodes_are_refused_while_the_file_is_read(trefoil):
    save_empty_entries(NODE)
    assert "limit on nodes is 1000000" in check_in_little_memory()
    assert "out of memory" in check_in_little_memory(megabytes=100)


@pytest.mark.parametrize("name", LISTS)
def test_millions_of_names_are_refused_while_the_file_is_read(trefoil, name):
    save_empty_entries(*LISTS[name])
    assert "limit on total bytes is 1000000" in check_in_little_memory("--max-total-bytes", "1000000", megabytes=100)


def test_a_long_name_is_not_copied_for_each_reader(trefoil):
    graph = Graph()
    name = "n" * 100_000
    graph.constants.append(numpy_helper.from_array(graph.floats(1), name))
    graph.save(graph.Concat(*[graph.Identity(name)] * 10_000, axis=0))
    assert check_in_little_memory() is None


def test_a_long_name_is_not_copied_for_each_result(trefoil):
    graph = Graph()
    parts = ["n" * 100_000, *map(str, range(9999))]
    graph.nodes.append(helper.make_node("Split", [graph.input(graph.floats(10_000))], parts, num_outputs=10_000))
    graph.save("0")
    assert "limit on total bytes is 1000000" in check_in_little_memory("--max-total-bytes", "1000000")


def test_a_range_is_held_to_the_limit_on_tensors(trefoil):
    graph = Graph()
    graph.save(graph.Range(0.0, 2000.0, 1.0))
    assert "limit on tensor bytes is 1000" in check_in_little_memory("--max-tensor-bytes", "1000")


def test_nesting_can_be_moved(trefoil):
    graph = Graph()
    node = helper.make_node("Identity", [graph.input(graph.floats(1))], ["y0"])
    for depth in range(3):
        branch = helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info(f"y{depth}")])
        node = helper.make_node("If", [graph.name_of(True)], [f"y{depth + 1}"], then_branch=branch)
    graph.nodes.append(node)
    graph.save("y3")
    assert check_in_little_memory("--max-nesting", "3") is None
    assert "limit on nesting is 2" in check_in_little_memory("--max-nesting", "2")


def in_a_row(graph, x):
    for _ in range(NODES):
        x = graph.Neg(x)
    return x


def side_by_side(graph, x):
    return graph.Concat(*(graph.Neg(x) for _ in range(NODES)), axis=1)


def inside_each_other(graph, x):
    y = graph.Neg(x)
    for _ in range(NODES // 2):
        y = graph.Concat(y, graph.Neg(x), axis=0)
    return y


@pytest.mark.parametrize("arrange", [in_a_row, side_by_side, inside_each_other])
def test_a_hundred_thousand_nodes_load(trefoil, arrange):
    graph = Graph()
    graph.save(arrange(graph, graph.input(graph.floats(2, 1))))
    [ready] = json.loads(trefoil("check", MODEL, "--json").stdout)["ready"]
    assert ready["nodes"] >= NODES
