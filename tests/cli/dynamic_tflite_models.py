""".tflite models whose shapes or steps depend on values. They are also seeds for the fuzzer."""

import numpy as np
from tflite_models import Model, Node, Result, Tensor, options

RANDOM = np.random.default_rng(2)
FLOATS, INTEGERS, FLAGS = [Result("float32")], [Result("int32")], [Result("bool")]


def floats(*shape, is_constant=False):
    return Tensor(RANDOM.uniform(-1, 1, shape).astype(np.float32), is_constant=is_constant)


def integers(values):
    return Tensor(np.int32(values))


def results_like(tensors):
    return [Result(each.data.dtype, each.quantization, each.data.shape) for each in tensors]


def branch(limit):
    """The branches give different shapes."""
    x, most = floats(2, 3), integers(limit)
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    model = Model([Node("IF", [Node("LESS", [0, most], FLAGS), x], FLOATS, table)])
    model.add_subgraph([Node("CONCATENATION", [x, x], options=options("Concatenation", axis=1))], [x])
    model.add_subgraph([Node("NEG", [x])], [x])
    return model


def loop(count, carried, step):
    """`step` takes the counter and what is carried, and gives the next of those."""
    counter, limit = integers(0), integers(count)
    ports = [counter, limit, *(Tensor(each.data, each.quantization) for each in carried)]
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    model = Model([Node("WHILE", [0, limit, *carried], results_like(ports), table)])
    model.add_subgraph([Node("LESS", [counter, limit], FLAGS)], ports)
    model.add_subgraph([Node("ADD", [counter, 1], INTEGERS), limit, *step(counter, *ports[2:])], ports)
    return model


def recurrent_loop(count):
    """As Keras writes a recurrent layer: the weights are carried, and each step fills a row of the result."""

    def step(counter, state, weights, rows):
        dense = Node("FULLY_CONNECTED", [state, weights], options=options("FullyConnected"))
        start = Node("PACK", [counter, 0], INTEGERS, options("Pack", valuesCount=2))
        return [Node("TANH", [dense], FLOATS), weights, Node("DYNAMIC_UPDATE_SLICE", [rows, state, start])]

    return loop(count, [floats(1, 4), floats(4, 4, is_constant=True), floats(5, 4)], step)


def list_loop(count, skipped=1):
    """As Keras keeps each step's result: a list is cut around its item, and joined again."""

    def step(counter, state, items):
        def position(index, rest):
            first = Node("RESHAPE", [index, [1]], INTEGERS)
            return Node("CONCATENATION", [first, [rest, rest]], INTEGERS, options("Concatenation"))

        head = Node("SLICE", [items, [0, 0, 0], position(counter, -1)])
        tail = Node("SLICE", [items, position(Node("ADD", [counter, skipped], INTEGERS), 0), [-1, -1, -1]])
        item = Node("RESHAPE", [state, [1, 2, 4]])
        return [Node("TANH", [state]), Node("CONCATENATION", [head, item, tail], FLOATS, options("Concatenation"))]

    return loop(count, [floats(2, 4), floats(5, 2, 4)], step)


def growing_loop(count):
    def step(_, row):
        return [Node("CONCATENATION", [row, floats(2, is_constant=True)], options=options("Concatenation"))]

    return loop(count, [floats(1)], step)


def quantised_loop(count):
    x = Tensor(np.int8([-9, 0, 4, 7]), (0.5, 3))
    return loop(count, [x], lambda _, y: [Node("ADD", [y, y], options=options("Add"))])


def positives(least):
    x = floats(3, 5)
    places = Node("WHERE", [Node("GREATER", [x, Tensor(np.float32(least))], FLAGS)], [Result("int64")])
    return Model([Node("GATHER_ND", [x, places]), Node("SHAPE", [places], INTEGERS, options("Shape", outType=2))], [x])


def suppression(version, least_score):
    corners = RANDOM.uniform(0, 1, (12, 2))
    boxes = Tensor(np.float32(np.hstack([corners, corners + 0.5])))
    numbers = [Tensor(np.float32(each)) for each in [0.3, least_score, 0][: version - 2]]
    results = INTEGERS + FLOATS * (version - 4) + INTEGERS
    return Model([Node(f"NON_MAX_SUPPRESSION_V{version}", [boxes, floats(12), 8, *numbers], results)])


def with_arguments(operator, *arguments, table=None):
    return Model([Node(operator, [floats(2, 3, 4), *map(integers, arguments)], options=table)])


MODELS = {
    "then": branch(1),
    "else": branch(0),
    **{f"recurrent {count}": recurrent_loop(count) for count in (0, 1, 7)},
    **{f"growing {count}": growing_loop(count) for count in (0, 20)},
    **{f"list {count}": list_loop(count) for count in (0, 3, 5)},
    "list that grows": list_loop(3, skipped=0),
    "quantised loop": quantised_loop(3),
    "where": positives(0),
    "nowhere": positives(2),
    "unique": Model([Node("UNIQUE", [integers([4, 1, 4, 9, 1])], INTEGERS * 2, options("Unique", idxOutType=2))]),
    "segment sum": Model([Node("SEGMENT_SUM", [floats(5, 2, 3), integers([0, 0, 1, 2, 2])])]),
    "constant segments": Model([Node("SEGMENT_SUM", [integers([4, 1, 7]), [0, 1, 1]])]),
    **{f"suppression {version} {least}": suppression(version, least) for version in (4, 5) for least in (-1, 0.4, 2)},
    "reshape": with_arguments("RESHAPE", [4, -1]),
    "slice": with_arguments("SLICE", [1, 0, 1], [1, -1, 2]),
    "strided slice": with_arguments("STRIDED_SLICE", [0, 2, 1], [2, 0, 4], [1, -1, 2], table=options("StridedSlice")),
    "pad": with_arguments("PAD", [[0, 1], [2, 0], [1, 1]]),
    "mirror pad": with_arguments("MIRROR_PAD", [[0, 1], [2, 0], [1, 1]], table=options("MirrorPad")),
    "tile": with_arguments("TILE", [2, 1, 3]),
    "transpose": with_arguments("TRANSPOSE", [2, 0, 1]),
    "mean": with_arguments("MEAN", [2, 0], table=options("Reducer")),
    "broadcast": with_arguments("BROADCAST_TO", [2, 2, 3, 4]),
    "expand": with_arguments("EXPAND_DIMS", 2),
    "top": Model([Node("TOPK_V2", [floats(2, 9), integers(3)], FLOATS + INTEGERS)]),
    "range": Model([Node("RANGE", [integers(2), integers(11), integers(4)])]),
    "fill": Model([Node("FILL", [integers([3, 2]), floats()], FLOATS)]),
    "resize": Model(
        [Node("RESIZE_BILINEAR", [floats(1, 2, 3, 2), integers([5, 4])], options=options("ResizeBilinear"))]
    ),
}
